// Sampling, under the call grammar and the thinking budget.
#include <cmath>
#include <utility>

#include "shim.h"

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

// Samples from the logits of the last batch's token `index`, unless a token is `forced`, and commits to it.
PLANK_API llama_token plank_sample(Engine *engine, int id, int index, llama_token forced) {
    return guarded<llama_token>(-1, [&] {
        Sampler &sampler = engine->samplers.at(id);
        const llama_token token =
            forced >= 0 ? forced : common_sampler_sample(sampler.chain.get(), engine->context.get(), index);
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

// How `common_sampler` begins, in common/sampling.cpp. No function returns its grammar.
struct SamplerOpening {
    common_params_sampling params;
    llama_sampler *grammar;
};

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
        llama_sampler *grammar = reinterpret_cast<SamplerOpening *>(engine->samplers.at(id).chain.get())->grammar;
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
