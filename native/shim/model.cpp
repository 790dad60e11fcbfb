// Measuring, loading and describing a model.
#include <algorithm>
#include <cstring>

#include "../src/llama-ext.h"
#include "fit.h"
#include "shim.h"

static llama_model_ptr load_weights(const std::string &path, const llama_model_params &params, const char *failure) {
    llama_model_ptr model(llama_model_load_from_file(path.c_str(), params));
    return model ? std::move(model) : throw std::runtime_error(failure);
}

static llama_context_ptr open_context(llama_model *model, const llama_context_params &params, const char *failure) {
    llama_context_ptr context(llama_init_from_model(model, params));
    return context ? std::move(context) : throw std::runtime_error(failure);
}

// The same model, with sizes for its buffers and no memory behind them.
static llama_model_params unallocated(llama_model_params params) {
    params.no_alloc = true;
    params.load_mode = LLAMA_LOAD_MODE_NONE;
    return params;
}

// llama.cpp's parameters, with the arrays that they point into. Measuring, fitting and loading all take them from here.
struct Parameters {
    std::string path;
    std::string draft_path;
    int draft_length;
    std::vector<ggml_backend_dev_t> devices;
    std::vector<float> split = std::vector<float>(llama_max_devices());
    std::vector<llama_model_tensor_buft_override> overrides{llama_max_tensor_buft_overrides()};
    llama_model_params model = llama_model_default_params();
    llama_model_params draft_model;
    llama_context_params context = llama_context_default_params();
    llama_context_params draft_context;

    explicit Parameters(const json &options)
        : path(options.value("path", "")), draft_path(options.value("draftPath", "")),
          draft_length(options.value("modelDraftLength", 0)) {
        for (const json &name : options.at("devices")) {
            devices.push_back(ggml_backend_dev_by_name(name.get<std::string>().c_str()));
        }
        devices.push_back(nullptr);
        model.devices = devices.data();
        model.n_gpu_layers = options.value("gpuLayers", -1);
        model.load_mtp = draft_path.empty() && options.value("mtp", false);
        if (options.value("readsFile", false)) {
            model.load_mode = LLAMA_LOAD_MODE_NONE;
        }
        draft_model = model;
        if (options.value("cpuMoe", false)) {
            overrides[0] = llm_ffn_exps_cpu_override();
            model.tensor_buft_overrides = overrides.data();
        }
        read_context(options);
        draft_context = context;
        // With the whole window kept, a sliding-window drafter can be cut back anywhere.
        draft_context.swa_full = true;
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
        context.n_seq_max = options.value("sequences", 1);
        // The sequences share one window, so that any of them can fill it and a common prefix is held once.
        context.kv_unified = context.n_seq_max > 1;
        context.swa_full = false;
        context.no_perf = true;
    }

    // Whether there is a second context. Only the model's own file says if it has a prediction head.
    bool prepare_drafting(const llama_model *loaded) {
        if (!model.load_mtp || llama_model_n_layer_nextn(loaded) == 0) {
            return !draft_path.empty();
        }
        // A head drafts at almost every step, so a recurrent state must be cheap to take back.
        context.n_rs_seq = draft_length;
        draft_context.ctx_type = LLAMA_CONTEXT_TYPE_MTP;
        return true;
    }

    // Leaves on the CPU whatever would not fit on the GPUs with `margin` bytes to spare.
    void fit_layers(size_t margin) {
        const bool drafts = prepare_drafting(load_weights(path, unallocated(model), "failed to load model").get());
        const bool own_head = draft_path.empty();
        const common_fit_extra_model drafter = {(own_head ? path : draft_path).c_str(), own_head ? &model : &draft_model,
                                                &draft_context, own_head};
        std::vector<size_t> margins(llama_max_devices(), margin);
        common_fit_params(path.c_str(), &model, &context, split.data(), overrides.data(), margins.data(),
                          context.n_ctx, drafts ? &drafter : nullptr, GGML_LOG_LEVEL_ERROR);
    }
};

// Everything that takes memory. The measurement and the load both come through here, so they cannot differ.
static std::unique_ptr<Engine> open_engine(Parameters &parameters) {
    auto engine = std::make_unique<Engine>();
    engine->model = load_weights(parameters.path, parameters.model, "failed to load model");
    const bool drafts = parameters.prepare_drafting(engine->model.get());
    engine->context = open_context(engine->model.get(), parameters.context, "the context was not created");
    if (!drafts) {
        return engine;
    }
    Drafter &drafter = *(engine->drafter = std::make_unique<Drafter>());
    llama_model *weights = engine->model.get();
    if (parameters.draft_path.empty()) {
        parameters.draft_context.ctx_other = engine->context.get();
    } else {
        drafter.model = load_weights(parameters.draft_path, parameters.draft_model, "failed to load draft model");
        weights = drafter.model.get();
        drafter.recurrent = llama_model_is_recurrent(weights) || llama_model_is_hybrid(weights);
    }
    drafter.context = open_context(weights, parameters.draft_context, "the draft context was not created");
    return engine;
}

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

// What llama.cpp allocates in one kind of memory.
struct Allocated {
    uint64_t weights = 0;
    uint64_t buffers = 0;

    json describe() const { return {{"weights", weights}, {"buffers", buffers}}; }
};

struct Allocations {
    Allocated host;
    Allocated gpu;
    bool repacks = false;

    // llama.cpp's own sum leaves out the CPU's repacked weights, which are neither a GPU's nor plain host memory.
    void add(const llama_context *context, bool with_weights) {
        for (const auto &[type, sizes] : llama_get_memory_breakdown(context)) {
            const bool plain = ggml_backend_buft_is_host(type);
            const bool on_gpu = !plain && is_gpu(ggml_backend_buft_get_device(type));
            Allocated &place = on_gpu ? gpu : host;
            place.weights += with_weights ? sizes.model : 0;
            place.buffers += sizes.context + sizes.compute;
            repacks |= !plain && !on_gpu && sizes.model > 0;
        }
    }
};

static bool maps_files(ggml_backend_dev_t device) {
    ggml_backend_dev_props properties;
    ggml_backend_dev_get_props(device, &properties);
    return properties.caps.buffer_from_host_ptr;
}

PLANK_API const char *plank_measure(const char *request) {
    return answer(request, [](const json &options) {
        Parameters parameters(options);
        parameters.model = unallocated(parameters.model);
        parameters.draft_model = unallocated(parameters.draft_model);
        const std::unique_ptr<Engine> engine = open_engine(parameters);
        const llama_model *draft_model = engine->drafter ? engine->drafter->model.get() : nullptr;
        Allocations allocations;
        allocations.add(engine->context.get(), true);
        if (engine->drafter) {
            allocations.add(engine->drafter->context.get(), draft_model != nullptr);
        }
        return json{
            {"host", allocations.host.describe()},
            {"gpu", allocations.gpu.describe()},
            {"repacks", allocations.repacks},
            {"gpuMapsFiles", parameters.devices[0] != nullptr && maps_files(parameters.devices[0])},
            {"fileBytes", llama_model_size(engine->model.get()) + (draft_model ? llama_model_size(draft_model) : 0)},
            {"layers", llama_model_n_layer(engine->model.get()) + llama_model_n_layer_nextn(engine->model.get())},
            {"vocabularySize", llama_vocab_n_tokens(engine->vocabulary())},
            {"trainedWindow", llama_model_n_ctx_train(engine->model.get())},
        };
    });
}

PLANK_API Engine *plank_load(const char *request) {
    return guarded<Engine *>(nullptr, [&] {
        const json options = json::parse(request);
        Parameters parameters(options);
        if (options.contains("fitMargin")) {
            parameters.fit_layers(static_cast<size_t>(options.at("fitMargin").get<double>()));
        }
        std::unique_ptr<Engine> engine = open_engine(parameters);
        engine->threads = start_threads(parameters.context.n_threads);
        llama_attach_threadpool(engine->context.get(), engine->threads.get(), nullptr);
        if (engine->drafter) {
            start_drafting(*engine, parameters.draft_length);
        }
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
            {"sequences", llama_n_seq_max(engine->context.get())},
            {"slidingWindow", llama_model_n_swa(model)},
            {"recurrent", llama_model_is_recurrent(model) || llama_model_is_hybrid(model) || recurrent_drafter},
            {"recurrentSnapshots", recurrent_drafter ? 0 : llama_n_rs_seq(engine->context.get())},
            {"drafts", engine->drafter != nullptr},
        };
    });
}
