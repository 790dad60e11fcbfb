// Chooses the grammar and the parser for one reply.
import type { ToolSpec } from "../../../core/conversation.ts";
import type { GenerationRequest } from "../../../core/engine.ts";
import { withoutEmptySchemas } from "../../../core/json-schema.ts";
import { type ChatLayer, type Syntax, WORD_TRIGGER } from "../native/chat-layer.ts";
import { ANY_TOOL, STAND_IN, admitAnyCall, forgiveLineBreaks } from "./call-grammar.ts";
import { holdArguments, withoutOrder } from "./forced-grammar.ts";
import { Peg } from "./peg.ts";
import { plainCallTree, withPlainGrammar } from "./plain-dialect.ts";
import { argumentTags } from "./tagged-arguments.ts";

/** What llama.cpp makes of the model's template for these tools. */
export type ApplyTemplate = (tools: ToolSpec[], toolChoice: "auto" | "required") => Syntax;

interface AllowedCalls {
  tools: ToolSpec[];
  /** The reply must call one of them. Otherwise it may call anything, or nothing. */
  forced: boolean;
}

export function allowedCalls({ callable, toolChoice, schema }: GenerationRequest): AllowedCalls {
  if (toolChoice === "none" || schema !== undefined) {
    return { tools: [], forced: false };
  }
  const tools = callable.filter(({ name }) => typeof toolChoice === "string" || name === toolChoice.name);
  return { tools, forced: toolChoice !== "auto" };
}

export function buildSyntax(layer: ChatLayer, apply: ApplyTemplate, allowed: AllowedCalls): Syntax {
  const tools = allowed.tools.map((tool) => ({ ...tool, parameters: withoutEmptySchemas(tool.parameters) }));
  if (tools.length === 0) {
    return apply([], "auto");
  }
  if (!layer.supportsTools) {
    const tree = plainCallTree(allowed.forced ? tools : []);
    const plain = withPlainGrammar(apply([], "auto"), layer.grammarOf(tree.save(), true));
    return (allowed.forced && callAtOnce(plain)) || plain;
  }
  const unordered = tools.map(withoutOrder);
  const free = openSyntax(layer, apply([ANY_TOOL], "auto")) ?? apply(unordered, "auto");
  if (!allowed.forced) {
    return free;
  }
  const forced = callAtOnce(apply(unordered, "auto")) ?? apply(unordered, "required");
  const tree = new Peg(forced.parser);
  for (const tool of tools) {
    holdArguments(tree, tool);
  }
  forgiveLineBreaks(tree);
  const grammar = layer.grammarOf(tree.save(), forced.lazy);
  return { ...forced, grammar, parser: free.parser, argumentTags: free.argumentTags };
}

/**
 * Undefined for a format that must keep to the declared names. MiniMax M3 repeats each name in a closing tag. Llama 3 has no
 * marker and so no grammar, and only the name tells its call from an answer in JSON.
 */
function openSyntax(layer: ChatLayer, syntax: Syntax): Syntax | undefined {
  const tree = new Peg(syntax.parser);
  const tags = argumentTags(tree);
  admitAnyCall(tree);
  if (syntax.grammar === "" || tree.find(({ literal }) => literal?.includes(STAND_IN) === true).length > 0) {
    return undefined;
  }
  return {
    ...syntax,
    grammar: layer.grammarOf(tree.save(), syntax.lazy),
    parser: tree.save(),
    argumentTags: tags,
    triggers: syntax.triggers.filter(({ value }) => !value.includes(STAND_IN)),
  };
}

/**
 * Starts the reply with the word that wakes the grammar, closing the thinking if the prompt opened it.
 * The chat layer's own "required" lets any amount of prose come first, which a weak model never leaves.
 */
function callAtOnce(syntax: Syntax): Syntax | undefined {
  const { lazy, triggers, generationPrompt, thinkingStart, thinkingEnds } = syntax;
  const trigger = triggers.find(({ type }) => type === WORD_TRIGGER);
  if (!lazy || trigger === undefined) {
    return undefined;
  }
  const thinking = thinkingStart !== "" && generationPrompt.trimEnd().endsWith(thinkingStart);
  return { ...syntax, opening: (thinking ? (thinkingEnds[0] ?? "") : "") + trigger.value };
}
