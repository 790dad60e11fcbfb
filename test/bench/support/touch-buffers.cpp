// Preloaded into plank, this makes each of ggml's buffers take its memory at once, as it would with a full window.
#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>

static bool lies_in(void *address, const char *library) {
    Dl_info place;
    return dladdr(address, &place) != 0 && strstr(place.dli_fname, library) != nullptr;
}

extern "C" int posix_memalign(void **memory, size_t alignment, size_t size) noexcept {
    const auto allocate = reinterpret_cast<int (*)(void **, size_t, size_t)>(dlsym(RTLD_NEXT, "posix_memalign"));
    const int status = allocate(memory, alignment, size);
    if (status == 0 && lies_in(__builtin_return_address(0), "/libggml")) {
        memset(*memory, 0, size);
    }
    return status;
}

// When the shim cannot hand the window's pages back to the kernel, it writes the zeros itself.
extern "C" int madvise(void *start, size_t size, int advice) noexcept {
    const bool from_shim = advice == MADV_DONTNEED && lies_in(__builtin_return_address(0), "/libplank.so");
    return from_shim ? -1 : static_cast<int>(syscall(SYS_madvise, start, size, advice));
}
