// llama.cpp zeroes the whole window when it starts. Touching a gigabyte takes most of a second, and holds memory
// that a short conversation never uses, so on Linux the kernel is left to supply zeroed pages as they are needed.
#include "shim.h"

#ifdef __linux__
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "../src/ggml-backend-impl.h"

static decltype(ggml_backend_buffer_type_i::alloc_buffer) allocate_plainly = nullptr;

static void clear_lazily(ggml_backend_buffer_t buffer, uint8_t value) {
    char *start = static_cast<char *>(buffer->context);
    const size_t page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
    const size_t head = (page - reinterpret_cast<uintptr_t>(start) % page) % page;
    const size_t pages = buffer->size > head ? (buffer->size - head) / page * page : 0;
    if (value != 0 || pages == 0 || madvise(start + head, pages, MADV_DONTNEED) != 0) {
        memset(start, value, buffer->size);
        return;
    }
    memset(start, 0, head);
    memset(start + head + pages, 0, buffer->size - head - pages);
}

static ggml_backend_buffer_t allocate(ggml_backend_buffer_type_t type, size_t size) {
    ggml_backend_buffer_t buffer = allocate_plainly(type, size);
    if (buffer != nullptr) {
        buffer->iface.clear = clear_lazily;
    }
    return buffer;
}

void zero_lazily() {
    ggml_backend_buffer_type_i &type = ggml_backend_cpu_buffer_type()->iface;
    // Once only: two copies of this library share one ggml, and would otherwise come to wrap each other.
    if (allocate_plainly == nullptr) {
        allocate_plainly = type.alloc_buffer;
        type.alloc_buffer = allocate;
    }
}
#else
void zero_lazily() {}
#endif
