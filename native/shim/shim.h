// A C ABI over llama.cpp for bun:ffi, which cannot pass structs by value or catch C++ exceptions.
// Policy lives in TypeScript. Calls that are not per token take and return JSON.
#pragma once

#include <cstdint>
#include <exception>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "chat.h"
#include "ggml-cpu.h"
#include "json.h"
#include "llama-cpp.h"
#include "sampling.h"
#include "speculative.h"

#define PLANK_API extern "C" __attribute__((visibility("default")))

using json = common_json;

// A second context that guesses the next tokens: a small model, or the main model's own MTP head.
struct Drafter {
    llama_model_ptr model;
    llama_context_ptr context;
    common_speculative_ptr speculation;
    bool recurrent = false;
};

// What one reply is sampled with.
struct Sampler {
    common_sampler_ptr chain;
    // How to sample the rest of a reply that has left its grammar.
    common_params_sampling unconstrained;
};

// One model with its sequences. Members are destroyed last to first, which is the order llama.cpp needs.
struct Engine {
    llama_model_ptr model;
    std::shared_ptr<ggml_threadpool> threads;
    llama_context_ptr context;
    std::unique_ptr<Drafter> drafter;
    common_chat_templates_ptr templates;
    std::map<int, Sampler> samplers;
    std::vector<common_chat_parser_params> parsers;
    // The token for each character that has one of its own, found when first needed.
    std::vector<llama_token_data> characters;

    const llama_vocab *vocabulary() const { return llama_model_get_vocab(model.get()); }
};

// What `llama_decode` returns when its abort callback fires.
constexpr int ABORTED = 2;

inline bool is_cancelled(void *flag) { return __atomic_load_n(static_cast<int32_t *>(flag), __ATOMIC_RELAXED) != 0; }

// What the last failed call threw, and the first error that llama.cpp logged during it.
extern thread_local std::string last_failure;
extern thread_local std::string first_logged_error;

// No exception may cross into JavaScript, so every entry point runs inside this.
template <typename Result, typename Work> Result guarded(Result on_failure, Work work) {
    first_logged_error.clear();
    try {
        return work();
    } catch (const std::exception &error) {
        last_failure = error.what();
    } catch (...) {
        last_failure = "unknown native error";
    }
    return on_failure;
}

// The answer stays valid until the next call that returns one.
template <typename Work> const char *answer(const char *request, Work work) {
    return guarded<const char *>(nullptr, [&] {
        static thread_local std::string text;
        text = work(json::parse(request)).dump_safe();
        return text.c_str();
    });
}

std::shared_ptr<ggml_threadpool> start_threads(int count);

// `length` is the most tokens of one draft.
void start_drafting(Engine &engine, int length);

// The CPU's plain buffers belong to no device.
inline bool is_gpu(ggml_backend_dev_t device) {
    const auto type = device ? ggml_backend_dev_type(device) : GGML_BACKEND_DEVICE_TYPE_CPU;
    return type == GGML_BACKEND_DEVICE_TYPE_GPU || type == GGML_BACKEND_DEVICE_TYPE_IGPU;
}

// Makes the CPU buffers that are allocated from now on take memory only as they fill.
void zero_lazily();
