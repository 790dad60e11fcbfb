// Drafts from a second context. `plank_decode` keeps that context in step with the main one.
#include <algorithm>

#include "shim.h"

// A doubtful guess costs more to check than it saves.
static const float LEAST_CONFIDENCE = 0.6f;

void start_drafting(Engine &engine, int length) {
    Drafter *drafter = engine.drafter.get();
    llama_attach_threadpool(drafter->context.get(), engine.threads.get(), nullptr);

    common_params_speculative params;
    params.types = {drafter->model ? COMMON_SPECULATIVE_TYPE_DRAFT_SIMPLE : COMMON_SPECULATIVE_TYPE_DRAFT_MTP};
    params.draft.ctx_tgt = engine.context.get();
    params.draft.ctx_dft = drafter->context.get();
    params.draft.n_max = length;
    params.draft.p_min = LEAST_CONFIDENCE;
    params.draft.backend_sampling = false;
    drafter->speculation.reset(common_speculative_init(params, llama_n_seq_max(engine.context.get())));
    if (!drafter->speculation) {
        throw std::runtime_error("the draft model does not suit this model");
    }
}

// Guesses what follows `last`, the sampled token that will be decoded at `position`.
PLANK_API int plank_draft(Engine *engine, int sequence, llama_token last, int position, llama_token *draft, int most) {
    return guarded(-1, [&] {
        Drafter &drafter = *engine->drafter;
        llama_context *context = drafter.context.get();
        const auto partial = LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY;
        std::vector<uint8_t> before(drafter.recurrent ? llama_state_seq_get_size_ext(context, sequence, partial) : 0);
        if (drafter.recurrent) {
            llama_state_seq_get_data_ext(context, before.data(), before.size(), sequence, partial);
        }
        const llama_tokens unused_prompt;
        llama_tokens result;
        auto &request = common_speculative_get_draft_params(drafter.speculation.get(), sequence);
        request = {true, most, position, last, &unused_prompt, &result};
        common_speculative_draft(drafter.speculation.get());
        if (drafter.recurrent) {
            llama_state_seq_set_data_ext(context, before.data(), before.size(), sequence, partial);
        }
        llama_memory_seq_rm(llama_get_memory(context), sequence, position, -1);
        const int count = std::min<int>(most, result.size());
        std::copy_n(result.begin(), count, draft);
        return count;
    });
}

PLANK_API int plank_accept_draft(Engine *engine, int sequence, int count) {
    return guarded(-1, [&] {
        common_speculative_accept(engine->drafter->speculation.get(), sequence, count);
        return 0;
    });
}
