// Zig sets libc++'s headers up for its own static copy. These make them describe the one that macOS ships.

// Use nothing that arrived after the deployment target.
#undef _LIBCPP_HAS_VENDOR_AVAILABILITY_ANNOTATIONS
#define _LIBCPP_HAS_VENDOR_AVAILABILITY_ANNOTATIONS 1

// The library's types must stay visible, or an exception would not be caught across libraries.
#undef _LIBCPP_DISABLE_VISIBILITY_ANNOTATIONS
#undef _LIBCXXABI_DISABLE_VISIBILITY_ANNOTATIONS
