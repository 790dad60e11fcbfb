// A ggml backend that computes on the CPU, and behaves as Metal's does where plank must take care:
// it maps files, grants any allocation, reports a failure only in the log when waited for, and then stays failed.
//
//   GGML_TEST_GPU_BYTES   the working set that it reports
//   GGML_TEST_GPU_LIMIT   with more bytes than this allocated, computing runs out of memory
//   GGML_TEST_GPU_FAULT   a file of "N CAUSE". Once it exists, the graph after N more fails, and the file is removed.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../src/ggml-backend-impl.h"

extern "C" void ggml_log_internal(ggml_log_level level, const char *format, ...);

extern ggml_backend_buffer_type buffer_type;
extern ggml_backend_device device;

static size_t allocated = 0;
static void (*free_plainly)(ggml_backend_buffer_t) = nullptr;

struct Queue {
    ggml_backend_t cpu;
    char cause[200];
    bool has_error;
};

static size_t bytes_in(const char *variable) {
    return getenv(variable) ? static_cast<size_t>(atof(getenv(variable))) : 8'000'000'000;
}

static ggml_backend_dev_t cpu_device() { return ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU); }

static ggml_backend_buffer_t adopt(ggml_backend_buffer_t buffer) {
    buffer->buft = &buffer_type;
    allocated += buffer->size;
    return buffer;
}

static ggml_backend_buffer_t allocate(ggml_backend_buffer_type_t, size_t size) {
    ggml_backend_buffer_t buffer = adopt(ggml_backend_buft_alloc_buffer(ggml_backend_cpu_buffer_type(), size));
    free_plainly = buffer->iface.free_buffer;
    buffer->iface.free_buffer = [](ggml_backend_buffer_t freed) {
        allocated -= freed->size;
        free_plainly(freed);
    };
    return buffer;
}

static void look_for_fault(Queue &queue) {
    static int graphs = 0;
    if (allocated > bytes_in("GGML_TEST_GPU_LIMIT")) {
        strcpy(queue.cause, "Insufficient Memory (00000008:kIOGPUCommandBufferCallbackErrorOutOfMemory)");
    }
    const char *path = getenv("GGML_TEST_GPU_FAULT");
    if (FILE *file = path ? fopen(path, "r") : nullptr) {
        int spared = 0;
        char cause[sizeof queue.cause];
        if (fscanf(file, "%d %199[^\n]", &spared, cause) == 2 && graphs++ >= spared) {
            strcpy(queue.cause, cause);
            remove(path);
        }
        fclose(file);
    }
}

static ggml_status compute(ggml_backend_t backend, ggml_cgraph *graph) {
    Queue &queue = *static_cast<Queue *>(backend->context);
    if (queue.has_error) {
        ggml_log_internal(GGML_LOG_LEVEL_ERROR, "ggml_metal_graph_compute: backend is in error state\n");
        return GGML_STATUS_FAILED;
    }
    look_for_fault(queue);
    // Vulkan and the CPU fail at once instead.
    if (strcmp(queue.cause, "at once") == 0) {
        queue.has_error = true;
        return GGML_STATUS_FAILED;
    }
    return queue.cause[0] ? GGML_STATUS_SUCCESS : ggml_backend_graph_compute(queue.cpu, graph);
}

static void synchronize(ggml_backend_t backend) {
    Queue &queue = *static_cast<Queue *>(backend->context);
    if (queue.cause[0] && strcmp(queue.cause, "at once") != 0) {
        ggml_log_internal(GGML_LOG_LEVEL_ERROR, "ggml_metal_synchronize: error: command buffer 0 failed with status 5\n");
        ggml_log_internal(GGML_LOG_LEVEL_ERROR, "error: %s\n", queue.cause);
        queue.has_error = true;
    }
}

static ggml_backend_t start(ggml_backend_dev_t, const char *) {
    static ggml_guid guid = {1};
    auto *queue = new Queue{ggml_backend_dev_init(cpu_device(), nullptr), "", false};
    auto *set_threads = reinterpret_cast<ggml_backend_set_n_threads_t>(
        ggml_backend_reg_get_proc_address(ggml_backend_dev_backend_reg(cpu_device()), "ggml_backend_set_n_threads"));
    set_threads(queue->cpu, 1);
    auto *backend = new ggml_backend{&guid, {}, &device, queue};
    backend->iface.get_name = [](ggml_backend_t) { return "MTL0"; };
    backend->iface.free = [](ggml_backend_t freed) { ggml_backend_free(static_cast<Queue *>(freed->context)->cpu); };
    backend->iface.graph_compute = compute;
    backend->iface.synchronize = synchronize;
    return backend;
}

static void get_memory(ggml_backend_dev_t, size_t *free, size_t *total) {
    *total = bytes_in("GGML_TEST_GPU_BYTES");
    *free = *total > allocated ? *total - allocated : 0;
}

static void get_properties(ggml_backend_dev_t, ggml_backend_dev_props *properties) {
    properties->name = "MTL0";
    properties->description = "Test GPU";
    properties->type = GGML_BACKEND_DEVICE_TYPE_GPU;
    properties->caps.buffer_from_host_ptr = properties->caps.mmap_support = true;
    get_memory(&device, &properties->memory_free, &properties->memory_total);
}

static ggml_backend_buffer_t map(ggml_backend_dev_t, void *address, size_t size, size_t) {
    fprintf(stderr, "The GPU maps %zu bytes\n", size);
    return adopt(ggml_backend_cpu_buffer_from_ptr(address, size));
}

ggml_backend_buffer_type buffer_type = {{}, &device, nullptr};
static ggml_backend_reg registry = {GGML_BACKEND_API_VERSION, {}, nullptr};
ggml_backend_device device = {{}, &registry, nullptr};

extern "C" __attribute__((visibility("default"))) ggml_backend_reg_t ggml_backend_init() {
    buffer_type.iface.get_name = [](ggml_backend_buffer_type_t) { return "MTL0"; };
    buffer_type.iface.get_alignment = [](ggml_backend_buffer_type_t) -> size_t { return 32; };
    buffer_type.iface.alloc_buffer = allocate;
    device.iface.get_name = [](ggml_backend_dev_t) { return "MTL0"; };
    device.iface.get_description = [](ggml_backend_dev_t) { return "Test GPU"; };
    device.iface.get_type = [](ggml_backend_dev_t) { return GGML_BACKEND_DEVICE_TYPE_GPU; };
    device.iface.get_memory = get_memory;
    device.iface.get_props = get_properties;
    device.iface.init_backend = start;
    device.iface.get_buffer_type = [](ggml_backend_dev_t) { return &buffer_type; };
    device.iface.buffer_from_host_ptr = map;
    device.iface.supports_op = [](ggml_backend_dev_t, const ggml_tensor *operation) {
        return ggml_backend_dev_supports_op(cpu_device(), operation);
    };
    device.iface.supports_buft = [](ggml_backend_dev_t, ggml_backend_buffer_type_t type) { return type == &buffer_type; };
    registry.iface.get_name = [](ggml_backend_reg_t) { return "MTL"; };
    registry.iface.get_device_count = [](ggml_backend_reg_t) -> size_t { return 1; };
    registry.iface.get_device = [](ggml_backend_reg_t, size_t) { return &device; };
    return &registry;
}
