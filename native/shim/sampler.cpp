// Sampling, under the call grammar and the thinking budget.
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

PLANK_API const char *plank_use_sampler(Engine *engine, const char *request) {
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
        engine->unconstrained = params;
        params.reasoning_budget_tokens = options.value("thinkingBudget", -1);
        params.generation_prompt = syntax.value("generationPrompt", "");
        read_grammar(engine->vocabulary(), syntax, params);
        read_thinking(engine->vocabulary(), options, params);
        engine->sampler.reset(common_sampler_init(engine->model.get(), params));
        return json::object();
    });
}

// Samples from the logits of the last batch's token `index`, unless a token is `forced`, and commits to it.
PLANK_API llama_token plank_sample(Engine *engine, int index, llama_token forced) {
    return guarded<llama_token>(-1, [&] {
        const llama_token token =
            forced >= 0 ? forced : common_sampler_sample(engine->sampler.get(), engine->context.get(), index);
        try {
            common_sampler_accept(engine->sampler.get(), token, true);
        } catch (const std::runtime_error &) {
            // The token that wakes a grammar is sampled freely, and its tail may not fit. The parser judges such a reply.
            common_params_sampling params = engine->unconstrained;
            engine->sampler.reset(common_sampler_init(engine->model.get(), params));
        }
        return token;
    });
}
