// Decoding, and cutting, saving and restoring a sequence's state.
#include <cstring>
#include <numeric>

#include "abandon.h"
#include "shim.h"

// What `llama_decode` returns for a batch that it refuses. Anything lower comes from the backend.
constexpr int INVALID_BATCH = -1;

// Returns once the batch has been computed. Vulkan reports a lost device by throwing.
static int compute(llama_context *context, const llama_batch &batch) {
    try {
        const int status = llama_decode(context, batch);
        if (status < INVALID_BATCH) {
            abandon_backend(first_logged_error.empty() ? "decoding failed" : first_logged_error.c_str());
        }
        llama_synchronize(context);
        return status;
    } catch (const std::exception &error) {
        abandon_backend(error.what());
    }
}

// Decodes `count` tokens, each at its position in its sequence, with logits for those that are `wanted`.
// Returns 0, or 2 if `cancel` was raised first. Only the CPU backend looks at `cancel`.
PLANK_API int plank_decode(Engine *engine, int count, llama_token *tokens, llama_pos *positions, llama_seq_id *owners,
                           int8_t *wanted, int32_t *cancel) {
    return guarded(-1, [&] {
        std::vector<int32_t> sequence_counts(count, 1);
        std::vector<llama_seq_id *> sequences(count);
        std::iota(sequences.begin(), sequences.end(), owners);
        const llama_batch batch = {count, tokens, nullptr, positions, sequence_counts.data(), sequences.data(), wanted};
        llama_context *context = engine->context.get();
        llama_set_abort_callback(context, cancel ? is_cancelled : nullptr, cancel);
        const int status = compute(context, batch);
        if (status == ABORTED) {
            return status;
        }
        if (status != 0 || (engine->drafter && !common_speculative_process(engine->drafter->speculation.get(), batch))) {
            throw std::runtime_error("decoding failed with status " + std::to_string(status));
        }
        return 0;
    });
}

PLANK_API const float *plank_logits(Engine *engine, int index) {
    return guarded<const float *>(nullptr, [&] { return llama_get_logits_ith(engine->context.get(), index); });
}

// The earliest position that is still held. A sliding window forgets those before it.
PLANK_API int plank_earliest_position(Engine *engine, int sequence) {
    return llama_memory_seq_pos_min(llama_get_memory(engine->context.get()), sequence);
}

// Whether the result is exact is the caller's to know: a sliding window reports success regardless.
PLANK_API int plank_truncate(Engine *engine, int sequence, int length) {
    return guarded(-1, [&] {
        bool cut = llama_memory_seq_rm(llama_get_memory(engine->context.get()), sequence, length, -1);
        if (engine->drafter) {
            cut &= llama_memory_seq_rm(llama_get_memory(engine->drafter->context.get()), sequence, length, -1);
        }
        if (!cut) {
            throw std::runtime_error("this model's state cannot be cut to " + std::to_string(length) + " tokens");
        }
        return 0;
    });
}

// A state is, for each context, its size and then its bytes. A partial state holds only what
// truncating cannot bring back: the recurrent layers and the sliding window.
static std::vector<llama_context *> stateful_contexts(Engine *engine, bool partial) {
    std::vector<llama_context *> contexts = {engine->context.get()};
    if (engine->drafter && (!partial || engine->drafter->recurrent)) {
        contexts.push_back(engine->drafter->context.get());
    }
    return contexts;
}

static llama_state_seq_flags state_flags(bool partial) { return partial ? LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY : 0; }

// Makes the empty sequence `to` hold what `from` does, in the same cells.
PLANK_API int plank_share(Engine *engine, int from, int to) {
    return guarded(-1, [&] {
        for (llama_context *context : stateful_contexts(engine, false)) {
            llama_memory_seq_cp(llama_get_memory(context), from, to, -1, -1);
        }
        return 0;
    });
}

// Sizes travel as doubles, which JavaScript holds exactly, since a state can pass 4 GB.
PLANK_API double plank_state_size(Engine *engine, int sequence, bool partial) {
    return guarded(-1.0, [&] {
        size_t total = 0;
        for (llama_context *context : stateful_contexts(engine, partial)) {
            total += sizeof(uint64_t) + llama_state_seq_get_size_ext(context, sequence, state_flags(partial));
        }
        return static_cast<double>(total);
    });
}

PLANK_API int plank_save_state(Engine *engine, int sequence, uint8_t *target, double capacity, bool partial) {
    return guarded(-1, [&] {
        const uint8_t *end = target + static_cast<size_t>(capacity);
        for (llama_context *context : stateful_contexts(engine, partial)) {
            uint8_t *body = target + sizeof(uint64_t);
            const uint64_t size = llama_state_seq_get_data_ext(context, body, end - body, sequence, state_flags(partial));
            if (size == 0) {
                throw std::runtime_error("the state was not saved");
            }
            memcpy(target, &size, sizeof size);
            target = body + size;
        }
        return 0;
    });
}

PLANK_API int plank_restore_state(Engine *engine, int sequence, const uint8_t *source, double length, bool partial) {
    return guarded(-1, [&] {
        const uint8_t *end = source + static_cast<size_t>(length);
        for (llama_context *context : stateful_contexts(engine, partial)) {
            uint64_t size = 0;
            const uint8_t *body = source + sizeof size;
            if (body <= end) {
                memcpy(&size, source, sizeof size);
            }
            if (size == 0 || size > static_cast<uint64_t>(end - body) ||
                llama_state_seq_set_data_ext(context, body, size, sequence, state_flags(partial)) != size) {
                throw std::runtime_error("the state was not restored");
            }
            source = body + size;
        }
        return 0;
    });
}
