// Sampling, under the call grammar and the thinking budget.
#include <algorithm>
#include <cmath>
#include <utility>

#include "reasoning-budget.h"
#include "shim.h"

// How `common_sampler` begins, in common/sampling.cpp. No function returns its grammar or its thinking budget.
struct SamplerOpening {
    common_params_sampling params;
    llama_sampler *grammar;
    llama_sampler *budget;
};

static const SamplerOpening &opening_of(const Sampler &sampler) {
    return *reinterpret_cast<const SamplerOpening *>(sampler.chain.get());
}

static void read_grammar(const llama_vocab *vocabulary, const json &syntax, common_params_sampling &params) {
    const std::string grammar = syntax.value("grammar", "");
    if (grammar.empty()) {
        return;
    }
    params.grammar = common_grammar(COMMON_GRAMMAR_TYPE_TOOL_CALLS, grammar);
    params.grammar_lazy = syntax.value("lazy", false);
    for (const json &given : syntax.at("triggers")) {
        common_grammar_trigger trigger;
        trigger.type = static_cast<common_grammar_trigger_type>(given.at("type").get<int>());
        trigger.value = given.value("value", "");
        const llama_tokens tokens = common_tokenize(vocabulary, trigger.value, false, true);
        if (trigger.type == COMMON_GRAMMAR_TRIGGER_TYPE_WORD && tokens.size() == 1) {
            trigger.type = COMMON_GRAMMAR_TRIGGER_TYPE_TOKEN;
            trigger.token = tokens[0];
        }
        params.grammar_triggers.push_back(trigger);
    }
}

static void read_thinking(const llama_vocab *vocabulary, const json &options, common_params_sampling &params) {
    const json &syntax = options.at("syntax");
    for (const json &tag : syntax.at("thinkingEnds")) {
        params.reasoning_budget_end.push_back(common_tokenize(vocabulary, tag.get<std::string>(), false, true));
    }
    if (!params.reasoning_budget_end.empty()) {
        params.reasoning_budget_start = common_tokenize(vocabulary, syntax.value("thinkingStart", ""), false, true);
        const llama_tokens &end = params.reasoning_budget_end[0];
        llama_tokens &forced = params.reasoning_budget_forced;
        forced = common_tokenize(vocabulary, options.value("closingSentence", ""), false, false);
        forced.insert(forced.end(), end.begin(), end.end());
    }
}

PLANK_API const char *plank_add_sampler(Engine *engine, const char *request) {
    return answer(request, [&](const json &options) {
        const json &syntax = options.at("syntax");
        common_params_sampling params;
        params.no_perf = true;
        params.temp = options.at("temperature").get<double>();
        params.top_p = options.at("topP").get<double>();
        params.top_k = options.at("topK").get<int>();
        params.min_p = options.at("minP").get<double>();
        params.penalty_present = options.at("presencePenalty").get<double>();
        params.penalty_repeat = options.at("repeatPenalty").get<double>();
        params.seed = static_cast<uint32_t>(options.value("seed", static_cast<double>(LLAMA_DEFAULT_SEED)));
        Sampler sampler = {nullptr, params};
        params.reasoning_budget_tokens = options.value("thinkingBudget", -1);
        params.generation_prompt = syntax.value("generationPrompt", "");
        read_grammar(engine->vocabulary(), syntax, params);
        read_thinking(engine->vocabulary(), options, params);
        sampler.chain.reset(common_sampler_init(engine->model.get(), params));
        const int id = engine->samplers.empty() ? 0 : engine->samplers.rbegin()->first + 1;
        engine->samplers[id] = std::move(sampler);
        return json{{"id", id}};
    });
}

PLANK_API void plank_drop_sampler(Engine *engine, int id) { engine->samplers.erase(id); }

// How many of the likeliest tokens are sure to hold all that top-k keeps, once some have been penalised or
// suppressed. 0 if any token could win.
static int shortlist_size(const common_params_sampling &params, const llama_vocab *vocabulary) {
    if (params.top_k <= 0 || params.penalty_present < 0 || params.penalty_repeat < 1) {
        return 0;
    }
    int32_t suppressed = 0;
    llama_vocab_get_suppress_tokens(vocabulary, &suppressed);
    const bool penalises = params.penalty_present > 0 || params.penalty_repeat > 1;
    const int64_t size = int64_t{params.top_k} + suppressed + (penalises ? params.penalty_last_n : 0);
    return size < llama_vocab_n_tokens(vocabulary) ? static_cast<int>(size) : 0;
}

constexpr int BLOCK = 32;

// With a fixed length and no early exit, the compiler compares several at a time.
static bool any_above(const float *block, float least) {
    int above = 0;
    for (int index = 0; index < BLOCK; index++) {
        above += block[index] > least;
    }
    return above > 0;
}

static std::vector<llama_token_data> likeliest(const float *logits, int vocabulary_size, int size) {
    const auto is_likelier = [](const llama_token_data &a, const llama_token_data &b) { return a.logit > b.logit; };
    std::vector<llama_token_data> heap;
    for (llama_token id = 0; id < size; id++) {
        heap.push_back({id, logits[id], 0});
    }
    std::make_heap(heap.begin(), heap.end(), is_likelier);
    for (llama_token start = size; start < vocabulary_size; start += BLOCK) {
        const llama_token end = std::min(start + BLOCK, vocabulary_size);
        if (end - start == BLOCK && !any_above(logits + start, heap.front().logit)) {
            continue;
        }
        for (llama_token id = start; id < end; id++) {
            if (logits[id] > heap.front().logit) {
                std::pop_heap(heap.begin(), heap.end(), is_likelier);
                heap.back() = {id, logits[id], 0};
                std::push_heap(heap.begin(), heap.end(), is_likelier);
            }
        }
    }
    return heap;
}

static bool allows(llama_sampler *grammar, llama_token token) {
    llama_token_data only = {token, 1, 0};
    llama_token_data_array array = {&only, 1, -1, false};
    llama_sampler_apply(grammar, &array);
    return std::isfinite(only.logit);
}

// Draws as `common_sampler_sample` does, but from a shortlist. That function copies the whole vocabulary and looks
// each token up for penalties, which takes milliseconds with a large one, while a GPU waits.
static llama_token draw(Engine &engine, const Sampler &sampler, int index) {
    const auto &[params, grammar, budget] = opening_of(sampler);
    const auto thinking = budget ? common_reasoning_budget_get_state(budget) : REASONING_BUDGET_IDLE;
    const int size = shortlist_size(params, engine.vocabulary());
    const float *logits = llama_get_logits_ith(engine.context.get(), index);
    if (size == 0 || logits == nullptr || thinking == REASONING_BUDGET_FORCING) {
        return common_sampler_sample(sampler.chain.get(), engine.context.get(), index);
    }
    std::vector<llama_token_data> shortlist = likeliest(logits, llama_vocab_n_tokens(engine.vocabulary()), size);
    llama_token_data_array array = {shortlist.data(), shortlist.size(), -1, false};
    llama_sampler_apply(common_sampler_get(sampler.chain.get()), &array);
    const llama_token token = array.data[array.selected].id;
    const bool is_thinking = thinking != REASONING_BUDGET_IDLE && thinking != REASONING_BUDGET_DONE;
    if (grammar == nullptr || (params.grammar_lazy && is_thinking) || allows(grammar, token)) {
        return token;
    }
    // What the grammar wants may be anywhere in the vocabulary.
    return common_sampler_sample(sampler.chain.get(), engine.context.get(), index, true);
}

// Samples from the logits of the last batch's token `index`, unless a token is `forced`, and commits to it.
PLANK_API llama_token plank_sample(Engine *engine, int id, int index, llama_token forced) {
    return guarded<llama_token>(-1, [&] {
        Sampler &sampler = engine->samplers.at(id);
        const llama_token token = forced >= 0 ? forced : draw(*engine, sampler, index);
        try {
            common_sampler_accept(sampler.chain.get(), token, true);
        } catch (const std::runtime_error &) {
            // The token that wakes a grammar is sampled freely, and its tail may not fit. The parser judges such a reply.
            common_params_sampling params = sampler.unconstrained;
            sampler.chain.reset(common_sampler_init(engine->model.get(), params));
        }
        return token;
    });
}

static const std::vector<llama_token_data> &characters_of(Engine &engine) {
    if (!engine.characters.empty()) {
        return engine.characters;
    }
    bool seen[128] = {};
    for (llama_token id = 0; id < llama_vocab_n_tokens(engine.vocabulary()); id++) {
        char piece = 0;
        const bool single = llama_token_to_piece(engine.vocabulary(), id, &piece, 1, 0, true) == 1;
        if (single && (piece == '\n' || (piece >= ' ' && piece <= '~')) && !std::exchange(seen[+piece], true)) {
            engine.characters.push_back({id, 0, 0});
        }
    }
    return engine.characters;
}

// The one character that the grammar allows next, or -1. Asking about the whole vocabulary would cost more than a step.
static llama_token only_choice(llama_sampler *grammar, std::vector<llama_token_data> choices) {
    llama_token_data_array array = {choices.data(), choices.size(), -1, false};
    llama_sampler_apply(grammar, &array);
    llama_token only = -1;
    for (const llama_token_data &choice : choices) {
        if (std::isfinite(choice.logit) && only >= 0) {
            return -1;
        }
        only = std::isfinite(choice.logit) ? choice.id : only;
    }
    return only;
}

// Writes the text that the grammar leaves no choice about, as far as it is ASCII, and returns its length.
PLANK_API int plank_forced_text(Engine *engine, int id, char *text, int capacity) {
    return guarded(-1, [&] {
        llama_sampler *grammar = opening_of(engine->samplers.at(id)).grammar;
        llama_token next = grammar ? only_choice(grammar, characters_of(*engine)) : -1;
        const llama_sampler_ptr ahead(next >= 0 ? llama_sampler_clone(grammar) : nullptr);
        int length = 0;
        for (; next >= 0 && length < capacity; next = only_choice(ahead.get(), engine->characters)) {
            length += llama_token_to_piece(engine->vocabulary(), next, text + length, 1, 0, true);
            llama_sampler_accept(ahead.get(), next);
        }
        return length;
    });
}
