// Memory for states. Mapping a file lets gigabytes reach the disk with no second copy and no wait.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "shim.h"

// The blocks are claimed first, because writing to a mapping on a full disk kills the process.
static int reserve(int descriptor, off_t size) {
#ifdef __APPLE__
    fstore_t request = {F_ALLOCATEALL, F_PEOFPOSMODE, 0, size, 0};
    return fcntl(descriptor, F_PREALLOCATE, &request) == -1 || ftruncate(descriptor, size) == -1 ? errno : 0;
#else
    return posix_fallocate(descriptor, 0, size);
#endif
}

// Maps `size` bytes of an open file, or of plain memory when `descriptor` is -1.
PLANK_API void *plank_map(int descriptor, double size, bool writable) {
    return guarded<void *>(nullptr, [&] {
        const bool is_file = descriptor >= 0;
        const int refusal = is_file && writable ? reserve(descriptor, static_cast<off_t>(size)) : 0;
        if (refusal != 0) {
            throw std::runtime_error(strerror(refusal));
        }
        void *address = mmap(nullptr, static_cast<size_t>(size), writable ? PROT_READ | PROT_WRITE : PROT_READ,
                             is_file ? MAP_SHARED : MAP_PRIVATE | MAP_ANON, descriptor, 0);
        if (address == MAP_FAILED) {
            throw std::runtime_error(strerror(errno));
        }
        return address;
    });
}

PLANK_API void plank_unmap(void *address, double size) { munmap(address, static_cast<size_t>(size)); }
