// Measuring, loading and describing a model.
#include <algorithm>
#include <cstring>

#include "fit.h"
#include "shim.h"

// llama.cpp's parameters, with the arrays that they point into.
struct Parameters {
    std::string path;
    std::vector<ggml_backend_dev_t> devices;
    std::vector<float> split = std::vector<float>(llama_max_devices());
    std::vector<llama_model_tensor_buft_override> overrides{llama_max_tensor_buft_overrides()};
    llama_model_params model = llama_model_default_params();
    llama_context_params context = llama_context_default_params();

    explicit Parameters(const json &options) : path(options.value("path", "")) {
        for (const json &name : options.at("devices")) {
            devices.push_back(ggml_backend_dev_by_name(name.get<std::string>().c_str()));
        }
        devices.push_back(nullptr);
        model.devices = devices.data();
        model.n_gpu_layers = options.value("gpuLayers", -1);
        model.load_mtp = options.value("mtp", false);
        if (options.value("cpuMoe", false)) {
            overrides[0] = llm_ffn_exps_cpu_override();
            model.tensor_buft_overrides = overrides.data();
        }
        read_context(options);
    }

    void read_context(const json &options) {
        const std::string flash = options.value("flashAttention", "auto");
        context.n_ctx = options.at("window").get<int>();
        context.n_batch = context.n_ubatch = options.at("batch").get<int>();
        context.n_outputs_max = options.at("mostOutputs").get<int>();
        context.n_threads = context.n_threads_batch = options.at("threads").get<int>();
        context.type_k = context.type_v = options.value("kvType", "f16") == "q8_0" ? GGML_TYPE_Q8_0 : GGML_TYPE_F16;
        context.flash_attn_type = flash == "on"    ? LLAMA_FLASH_ATTN_TYPE_ENABLED
                                  : flash == "off" ? LLAMA_FLASH_ATTN_TYPE_DISABLED
                                                   : LLAMA_FLASH_ATTN_TYPE_AUTO;
        context.swa_full = false;
        context.no_perf = true;
    }

    // Leaves on the CPU whatever would not fit on the GPUs with `margin` bytes to spare.
    void fit_layers(size_t margin) {
        std::vector<size_t> margins(llama_max_devices(), margin);
        common_fit_params(path.c_str(), &model, &context, split.data(), overrides.data(), margins.data(),
                          context.n_ctx, nullptr, GGML_LOG_LEVEL_ERROR);
    }
};

// Without a pool of its own, llama.cpp starts and joins its threads for every token.
std::shared_ptr<ggml_threadpool> start_threads(int count) {
    ggml_backend_reg_t cpu = ggml_backend_dev_backend_reg(ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU));
    auto *create = reinterpret_cast<decltype(ggml_threadpool_new) *>(
        ggml_backend_reg_get_proc_address(cpu, "ggml_threadpool_new"));
    auto *destroy = reinterpret_cast<decltype(ggml_threadpool_free) *>(
        ggml_backend_reg_get_proc_address(cpu, "ggml_threadpool_free"));
    ggml_threadpool_params params = ggml_threadpool_params_default(count);
    return {create(&params), destroy};
}

PLANK_API const char *plank_measure(const char *request) {
    return answer(request, [](const json &options) {
        Parameters parameters(options);
        std::vector<ggml_backend_dev_t> devices;
        uint32_t layers = 0;
        uint32_t trained_window = 0;
        uint32_t experts = 0;
        const auto parts =
            common_get_device_memory_data(parameters.path.c_str(), &parameters.model, &parameters.context, devices,
                                          layers, trained_window, experts, GGML_LOG_LEVEL_ERROR);
        uint64_t total = 0;
        for (const auto &part : parts) {
            total += part.model + part.context + part.compute;
        }
        const uint64_t host = parts.back().model + parts.back().context + parts.back().compute;
        return json{{"hostBytes", host}, {"gpuBytes", total - host}, {"trainedWindow", trained_window}};
    });
}

PLANK_API Engine *plank_load(const char *request) {
    return guarded<Engine *>(nullptr, [&] {
        const json options = json::parse(request);
        Parameters parameters(options);
        if (options.contains("fitMargin")) {
            parameters.fit_layers(static_cast<size_t>(options.at("fitMargin").get<double>()));
        }
        auto engine = std::make_unique<Engine>();
        engine->model.reset(llama_model_load_from_file(parameters.path.c_str(), parameters.model));
        if (!engine->model) {
            throw std::runtime_error("the weights did not load");
        }
        // A prediction head drafts at almost every step, so a recurrent state must be cheap to take back.
        if (parameters.model.load_mtp && llama_model_n_layer_nextn(engine->model.get()) > 0) {
            parameters.context.n_rs_seq = options.at("modelDraftLength").get<int>();
        }
        engine->context.reset(llama_init_from_model(engine->model.get(), parameters.context));
        if (!engine->context) {
            throw std::runtime_error("the context was not created");
        }
        engine->threads = start_threads(parameters.context.n_threads);
        llama_attach_threadpool(engine->context.get(), engine->threads.get(), nullptr);
        engine->drafter = load_drafter(*engine, options, parameters.model, parameters.context);
        return engine.release();
    });
}

PLANK_API void plank_free(Engine *engine) { delete engine; }

static json special_tokens(const llama_vocab *vocabulary) {
    const int kinds = LLAMA_TOKEN_ATTR_CONTROL | LLAMA_TOKEN_ATTR_USER_DEFINED | LLAMA_TOKEN_ATTR_UNKNOWN;
    json tokens = json::array();
    for (llama_token id = 0; id < llama_vocab_n_tokens(vocabulary); id++) {
        const int attributes = llama_vocab_get_attr(vocabulary, id);
        if ((attributes & kinds) || llama_vocab_is_eog(vocabulary, id)) {
            tokens.push_back({
                {"id", id},
                {"text", llama_vocab_get_text(vocabulary, id)},
                {"userDefined", (attributes & LLAMA_TOKEN_ATTR_USER_DEFINED) != 0},
                {"ends", llama_vocab_is_eog(vocabulary, id)},
                {"stripsBefore", (attributes & LLAMA_TOKEN_ATTR_LSTRIP) != 0},
                {"stripsAfter", (attributes & LLAMA_TOKEN_ATTR_RSTRIP) != 0},
            });
        }
    }
    return tokens;
}

static json chosen_metadata(const llama_model *model) {
    json metadata = json::object();
    char key[256];
    char value[256];
    for (int index = 0; index < llama_model_meta_count(model); index++) {
        llama_model_meta_key_by_index(model, index, key, sizeof key);
        llama_model_meta_val_str_by_index(model, index, value, sizeof value);
        if (string_starts_with(key, "general.") || strstr(key, ".rope.scaling.") != nullptr) {
            metadata[key] = std::string(value);
        }
    }
    return metadata;
}

PLANK_API const char *plank_describe(Engine *engine, const char *request) {
    return answer(request, [&](const json &) {
        const llama_model *model = engine->model.get();
        const llama_vocab *vocabulary = engine->vocabulary();
        const bool recurrent_drafter = engine->drafter && engine->drafter->recurrent;
        return json{
            {"vocabularySize", llama_vocab_n_tokens(vocabulary)},
            {"parameters", llama_model_n_params(model)},
            {"specialTokens", special_tokens(vocabulary)},
            {"openingTokens", llama_vocab_get_add_bos(vocabulary) ? llama_tokens{llama_vocab_bos(vocabulary)}
                                                                  : llama_tokens{}},
            {"metadata", chosen_metadata(model)},
            {"capacity", llama_n_ctx_seq(engine->context.get())},
            {"slidingWindow", llama_model_n_swa(model)},
            {"recurrent", llama_model_is_recurrent(model) || llama_model_is_hybrid(model) || recurrent_drafter},
            {"recurrentSnapshots", recurrent_drafter ? 0 : llama_n_rs_seq(engine->context.get())},
            {"drafts", engine->drafter != nullptr},
        };
    });
}
