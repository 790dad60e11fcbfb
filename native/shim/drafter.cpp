// Drafts from a second context. `plank_decode` keeps that context in step with the main one.
#include <algorithm>

#include "shim.h"

// A doubtful guess costs more to check than it saves.
static const float LEAST_CONFIDENCE = 0.6f;

std::unique_ptr<Drafter> load_drafter(Engine &engine, const json &options, llama_model_params model_params,
                                      llama_context_params context_params) {
    const std::string path = options.value("draftPath", "");
    const bool own_head = path.empty() && model_params.load_mtp && llama_model_n_layer_nextn(engine.model.get()) > 0;
    if (path.empty() && !own_head) {
        return nullptr;
    }
    auto drafter = std::make_unique<Drafter>();
    context_params.n_rs_seq = 0;
    // With the whole window kept, a sliding-window drafter can be cut back anywhere.
    context_params.swa_full = true;
    if (own_head) {
        context_params.ctx_type = LLAMA_CONTEXT_TYPE_MTP;
        context_params.ctx_other = engine.context.get();
    } else {
        model_params.tensor_buft_overrides = nullptr;
        drafter->model.reset(llama_model_load_from_file(path.c_str(), model_params));
        if (!drafter->model) {
            throw std::runtime_error("the draft model did not load");
        }
        const llama_model *model = drafter->model.get();
        drafter->recurrent = llama_model_is_recurrent(model) || llama_model_is_hybrid(model);
    }
    drafter->context.reset(llama_init_from_model((own_head ? engine.model : drafter->model).get(), context_params));
    if (!drafter->context) {
        throw std::runtime_error("the draft context was not created");
    }
    llama_attach_threadpool(drafter->context.get(), engine.threads.get(), nullptr);

    common_params_speculative params;
    params.types = {own_head ? COMMON_SPECULATIVE_TYPE_DRAFT_MTP : COMMON_SPECULATIVE_TYPE_DRAFT_SIMPLE};
    params.draft.ctx_tgt = engine.context.get();
    params.draft.ctx_dft = drafter->context.get();
    params.draft.n_max = options.at("modelDraftLength").get<int>();
    params.draft.p_min = LEAST_CONFIDENCE;
    params.draft.backend_sampling = false;
    drafter->speculation.reset(common_speculative_init(params, 1));
    if (!drafter->speculation) {
        throw std::runtime_error("the draft model does not suit this model");
    }
    return drafter;
}

// Guesses what follows `last`, the sampled token that will be decoded at `position`.
PLANK_API int plank_draft(Engine *engine, llama_token last, int position, llama_token *draft, int most) {
    return guarded(-1, [&] {
        Drafter &drafter = *engine->drafter;
        llama_context *context = drafter.context.get();
        const auto partial = LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY;
        std::vector<uint8_t> before(drafter.recurrent ? llama_state_seq_get_size_ext(context, 0, partial) : 0);
        if (drafter.recurrent) {
            llama_state_seq_get_data_ext(context, before.data(), before.size(), 0, partial);
        }
        const llama_tokens unused_prompt;
        llama_tokens result;
        auto &request = common_speculative_get_draft_params(drafter.speculation.get(), 0);
        request = {true, most, position, last, &unused_prompt, &result};
        common_speculative_draft(drafter.speculation.get());
        if (drafter.recurrent) {
            llama_state_seq_set_data_ext(context, before.data(), before.size(), 0, partial);
        }
        llama_memory_seq_rm(llama_get_memory(context), 0, position, -1);
        const int count = std::min<int>(most, result.size());
        std::copy_n(result.begin(), count, draft);
        return count;
    });
}

PLANK_API int plank_accept_draft(Engine *engine, int count) {
    return guarded(-1, [&] {
        common_speculative_accept(engine->drafter->speculation.get(), 0, count);
        return 0;
    });
}
