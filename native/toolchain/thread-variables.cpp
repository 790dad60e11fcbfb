// Link this into macOS code that has a `thread_local`.
// Clang gives __thread_vars no alignment and leaves that to Apple's linker. Zig's takes it at its word, and can put
// the section's pointers at an odd address. A section is aligned as its strictest part asks, so one part is enough.
__attribute__((used)) static thread_local char part;
__asm__(".pushsection __DATA,__thread_vars,thread_local_variables\n.p2align 3\n.popsection");
