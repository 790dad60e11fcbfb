// Start-up: logging, backends and devices.
#include <cstdio>
#include <cstring>

#include "abandon.h"
#include "log.h"
#include "shim.h"

thread_local std::string last_failure;
thread_local std::string first_logged_error;

static bool echo_log = false;

// Waiting for Metal returns no status, so its log is the only sign that a command buffer failed. Any call may wait:
// decoding, drafting, encoding an image or saving a state. Status 5 is followed by a line that gives the cause.
static void watch_metal(const char *error) {
    static thread_local bool cause_follows = false;
    const bool failed = strstr(error, "command buffer") != nullptr && strstr(error, "failed with status") != nullptr;
    if (cause_follows || (failed && strstr(error, "status 5") == nullptr)) {
        abandon_backend(error);
    }
    cause_follows = failed;
}

static void on_log(ggml_log_level level, const char *text, void *) {
    if (level == GGML_LOG_LEVEL_ERROR) {
        watch_metal(text);
    }
    if (level == GGML_LOG_LEVEL_ERROR && first_logged_error.empty()) {
        first_logged_error = text;
    }
    if (echo_log && (level == GGML_LOG_LEVEL_WARN || level == GGML_LOG_LEVEL_ERROR)) {
        fputs(text, stderr);
    }
}

static json describe_device(ggml_backend_dev_t device) {
    size_t free = 0;
    size_t total = 0;
    ggml_backend_dev_memory(device, &free, &total);
    return {
        {"name", ggml_backend_dev_name(device)},
        {"description", ggml_backend_dev_description(device)},
        {"backend", ggml_backend_reg_name(ggml_backend_dev_backend_reg(device))},
        {"integrated", ggml_backend_dev_type(device) == GGML_BACKEND_DEVICE_TYPE_IGPU},
        {"freeBytes", static_cast<uint64_t>(free)},
        {"totalBytes", static_cast<uint64_t>(total)},
    };
}

static json describe_gpus() {
    json gpus = json::array();
    for (size_t index = 0; index < ggml_backend_dev_count(); index++) {
        ggml_backend_dev_t device = ggml_backend_dev_get(index);
        if (is_gpu(device)) {
            gpus.push_back(describe_device(device));
        }
    }
    return gpus;
}

PLANK_API const char *plank_gpus() {
    return answer("{}", [](const json &) { return describe_gpus(); });
}

PLANK_API const char *plank_failure() {
    static thread_local std::string text;
    text = first_logged_error.empty() ? last_failure : last_failure + ": " + first_logged_error;
    return text.c_str();
}

PLANK_API const char *plank_start(const char *request) {
    return answer(request, [](const json &options) {
        echo_log = options.value("log", false);
        llama_log_set(on_log, nullptr);
        // The chat layer logs what it cannot parse, which is the user's conversation.
        common_log_set_verbosity_thold(-1);
        ggml_backend_load_all_from_path(options.value("folder", "").c_str());
        llama_backend_init();
        zero_lazily();
        if (ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU) == nullptr) {
            throw std::runtime_error("no CPU backend runs on this processor");
        }
        return json{{"gpus", describe_gpus()}, {"cores", common_cpu_get_num_math()}};
    });
}
