// The tokenizer, the chat template and the reply parser.
#include "json-schema-to-grammar.h"
#include "shim.h"

// Returns the number of tokens. Control tokens are never matched.
PLANK_API int plank_tokenize(Engine *engine, const char *text, int length, llama_token *tokens, int capacity) {
    return guarded(-1, [&] {
        const int count = llama_tokenize(engine->vocabulary(), text, length, tokens, capacity, false, false);
        if (count < 0) {
            throw std::runtime_error("the text has more tokens than bytes");
        }
        return count;
    });
}

// Returns the number of bytes, which need not be whole characters.
PLANK_API int plank_piece(Engine *engine, llama_token token, char *bytes, int capacity) {
    return guarded(-1, [&] { return llama_token_to_piece(engine->vocabulary(), token, bytes, capacity, 0, true); });
}

PLANK_API const char *plank_use_template(Engine *engine, const char *request) {
    return answer(request, [&](const json &options) {
        engine->templates = common_chat_templates_init(engine->model.get(), options.value("source", ""));
        const common_chat_templates *templates = engine->templates.get();
        return json{
            {"source", common_chat_templates_source(templates) + common_chat_templates_source(templates, "tool_use")},
            {"capabilities", common_chat_templates_get_caps(templates)},
        };
    });
}

static common_chat_templates_inputs template_inputs(const json &request) {
    common_chat_templates_inputs inputs;
    inputs.messages = common_chat_msgs_parse_oaicompat(request.at("messages"));
    inputs.tools = common_chat_tools_parse_oaicompat(request.at("tools"));
    inputs.tool_choice = common_chat_tool_choice_parse_oaicompat(request.value("toolChoice", "auto"));
    inputs.parallel_tool_calls = request.value("parallelCalls", false);
    inputs.enable_thinking = request.value("thinking", true);
    inputs.reasoning_format = COMMON_REASONING_FORMAT_AUTO;
    if (request.contains("schema")) {
        inputs.json_schema = request.at("schema").dump();
    }
    if (request.contains("pastReasoning")) {
        inputs.chat_template_kwargs["preserve_reasoning"] = request.at("pastReasoning").dump();
    }
    if (request.contains("effort")) {
        inputs.chat_template_kwargs["reasoning_effort"] = request.at("effort").dump();
    }
    return inputs;
}

PLANK_API const char *plank_apply_template(Engine *engine, const char *request) {
    return answer(request, [&](const json &inputs) {
        const common_chat_params applied = common_chat_templates_apply(engine->templates.get(), template_inputs(inputs));
        json triggers = json::array();
        for (const common_grammar_trigger &trigger : applied.grammar_triggers) {
            triggers.push_back({{"type", static_cast<int>(trigger.type)}, {"value", trigger.value}});
        }
        return json{
            {"prompt", applied.prompt},
            {"generationPrompt", applied.generation_prompt},
            {"grammar", applied.grammar},
            {"lazy", applied.grammar_lazy},
            {"triggers", triggers},
            {"preservedTokens", applied.preserved_tokens},
            {"stops", applied.additional_stops},
            {"thinkingStart", applied.thinking_start_tag},
            {"thinkingEnds", applied.thinking_end_tags},
            {"format", static_cast<int>(applied.format)},
            {"parser", applied.parser},
        };
    });
}

// The grammar of a parser's tree. A lazy one starts at the rules that are marked as triggers.
PLANK_API const char *plank_grammar(const char *request) {
    return answer(request, [](const json &options) {
        common_peg_arena tree;
        tree.load(options.value("parser", ""));
        const bool lazy = options.value("lazy", false);
        return json::make(build_grammar([&](const common_grammar_builder &builder) { tree.build_grammar(builder, lazy); }));
    });
}

// Returns the number by which `plank_parse` knows it. A parser has no state, so replies can share one.
PLANK_API const char *plank_add_parser(Engine *engine, const char *request) {
    return answer(request, [&](const json &syntax) {
        common_chat_parser_params parser;
        parser.format = static_cast<common_chat_format>(syntax.at("format").get<int>());
        parser.reasoning_format = COMMON_REASONING_FORMAT_AUTO;
        parser.generation_prompt = syntax.value("generationPrompt", "");
        if (!syntax.value("parser", "").empty()) {
            parser.parser.load(syntax.value("parser", ""));
        }
        engine->parsers.push_back(std::move(parser));
        return json{{"id", static_cast<int>(engine->parsers.size()) - 1}};
    });
}

PLANK_API const char *plank_parse(Engine *engine, const char *request) {
    return answer(request, [&](const json &reply) {
        const common_chat_parser_params &parser = engine->parsers.at(reply.at("parser").get<int>());
        const common_chat_msg message = common_chat_parse(reply.value("text", ""), reply.value("partial", false), parser);
        json calls = json::array();
        for (const common_chat_tool_call &call : message.tool_calls) {
            calls.push_back({{"id", call.id}, {"name", call.name}, {"arguments", call.arguments}});
        }
        return json{{"text", message.content}, {"thinking", message.reasoning_content}, {"calls", calls}};
    });
}
