// Embedding models: several texts in one batch, and a pooled vector for each.
#include <algorithm>

#include "shim.h"

// On the CPU alone. A text cannot span batches, so one batch holds a whole window.
PLANK_API Engine *plank_load_embedder(const char *request) {
    return guarded<Engine *>(nullptr, [&] {
        const json options = json::parse(request);
        ggml_backend_dev_t no_devices[] = {nullptr};
        llama_model_params model = llama_model_default_params();
        model.devices = no_devices;
        auto engine = std::make_unique<Engine>();
        engine->model.reset(llama_model_load_from_file(options.value("path", "").c_str(), model));
        if (!engine->model) {
            throw std::runtime_error("the weights did not load");
        }
        llama_context_params context = llama_context_default_params();
        context.embeddings = true;
        context.n_ctx = context.n_batch = context.n_ubatch = options.at("window").get<int>();
        context.n_seq_max = options.at("mostTexts").get<int>();
        context.kv_unified = true;
        context.n_threads = context.n_threads_batch = options.at("threads").get<int>();
        context.no_perf = true;
        engine->context.reset(llama_init_from_model(engine->model.get(), context));
        if (!engine->context) {
            throw std::runtime_error("the context was not created");
        }
        engine->threads = start_threads(context.n_threads);
        llama_attach_threadpool(engine->context.get(), engine->threads.get(), nullptr);
        return engine.release();
    });
}

PLANK_API int plank_embedding_length(Engine *engine) { return llama_model_n_embd_out(engine->model.get()); }

// The text between the tokens that the model opens and closes one with, cut to `capacity`.
// What looks like a special token stays text.
PLANK_API int plank_embedding_tokens(Engine *engine, const char *text, int length, llama_token *output, int capacity) {
    return guarded(-1, [&] {
        llama_tokens tokens = common_tokenize(engine->vocabulary(), std::string(text, length), true, false);
        if (static_cast<int>(tokens.size()) > capacity) {
            const llama_tokens frame = common_tokenize(engine->vocabulary(), "", true, false);
            // Some models pool at the closing token, so it must survive the cut.
            if (!frame.empty() && frame.back() == tokens.back()) {
                tokens[capacity - 1] = tokens.back();
            }
            tokens.resize(capacity);
        }
        std::copy(tokens.begin(), tokens.end(), output);
        return static_cast<int>(tokens.size());
    });
}

// `tokens` holds `count` texts end to end, and `vectors` takes theirs. Returns 0, or 2 if `cancel` was raised first.
PLANK_API int plank_embed(Engine *engine, llama_token *tokens, const int32_t *lengths, int count, float *vectors,
                          int32_t *cancel) {
    return guarded(-1, [&] {
        std::vector<llama_seq_id> names(count);
        std::vector<llama_pos> positions;
        std::vector<llama_seq_id *> sequences;
        for (int text = 0; text < count; text++) {
            names[text] = text;
            for (int position = 0; position < lengths[text]; position++) {
                positions.push_back(position);
                sequences.push_back(&names[text]);
            }
        }
        const int total = static_cast<int>(positions.size());
        std::vector<int32_t> sequence_counts(total, 1);
        std::vector<int8_t> wanted(total, 1);
        const llama_batch batch = {total,           tokens,       nullptr, positions.data(), sequence_counts.data(),
                                   sequences.data(), wanted.data()};
        llama_context *context = engine->context.get();
        llama_memory_clear(llama_get_memory(context), false);
        llama_set_abort_callback(context, is_cancelled, cancel);
        const int status = llama_decode(context, batch);
        if (status == ABORTED) {
            return status;
        }
        if (status != 0) {
            throw std::runtime_error("embedding failed with status " + std::to_string(status));
        }
        const int length = plank_embedding_length(engine);
        for (int text = 0; text < count; text++) {
            const float *vector = llama_get_embeddings_seq(context, text);
            if (vector == nullptr) {
                throw std::runtime_error("the model gave no pooled vector");
            }
            std::copy_n(vector, length, vectors + text * length);
        }
        return 0;
    });
}
