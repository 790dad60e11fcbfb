import type { AssistantMessage, Message, Prefix, ToolSpec } from "../../../core/conversation.ts";
import type { GenerationRequest } from "../../../core/engine.ts";
import { orUndefined } from "../../../core/failure.ts";
import { withoutEmptySchemas } from "../../../core/json-schema.ts";
import type { Profile } from "../../../core/profiles.ts";
import { hasPastReasoning } from "../../../core/reasoning.ts";
import {
  type ChatLayer,
  type ParsedReply,
  type Syntax,
  type TemplateInputs,
  type TemplateMessage,
  WORD_TRIGGER,
} from "../native/chat-layer.ts";
import { ANY_TOOL, STAND_IN, admitAnyCall, forgiveLineBreaks } from "./call-grammar.ts";
import { type Mark, toTemplateMessages } from "./exchanges.ts";
import { holdArguments, withoutOrder } from "./forced-grammar.ts";
import { Peg } from "./peg.ts";
import {
  extractPlainCall,
  plainCallTree,
  plainMessage,
  plainPrefix,
  withPlainGrammar,
} from "./plain-dialect.ts";
import { type Effort, dialSettings, effortOf } from "./sampling.ts";
import { argumentTags } from "./tagged-arguments.ts";

/** How one model writes and reads tool calls: by its template's own rules, or by our plain dialect. */
export class Dialect {
  readonly #layer: ChatLayer;
  readonly #profile: Profile | undefined;
  readonly #syntaxes = new Map<string, Syntax>();
  readonly #dials = new Map<string, TemplateInputs["effort"]>();

  /** Mistral's and Gemma 4's templates render user text after a result, in a form that their models never saw. */
  readonly #strictAfterResults: boolean;

  constructor(layer: ChatLayer, profile: Profile | undefined) {
    this.#layer = layer;
    this.#profile = profile;
    this.#strictAfterResults = /\[TOOL_RESULTS\]|<\|tool_response>/.test(layer.source);
  }

  /** Whether the template has an effort setting of its own. */
  get hasDial(): boolean {
    return this.#dial(0) !== undefined;
  }

  /** Whether a call's text is written as a JSON string, rather than as it is. */
  get escapesArguments(): boolean {
    const calls = [{ id: "stub", name: "stub", arguments: JSON.stringify({ text: "one\ntwo" }) }];
    const messages = STUB_WITH_RESULT.map((message) =>
      message === STUB_CALL ? { ...STUB_CALL, calls } : message,
    );
    const tools = [{ name: "stub", description: ".", parameters: { type: "object", properties: {} } }];
    const rendered = orUndefined(() => this.#apply([], messages, String, { tools, thinking: false }));
    return !rendered?.prompt.includes("one\ntwo");
  }

  /** The message as this model will be shown it. */
  translate(message: Message): Message {
    return this.#layer.supportsTools ? message : plainMessage(message);
  }

  /** The whole prompt for translated messages, with every text that is not the template's marked. */
  render(prefix: Prefix, messages: Message[], effort: Effort, mark: Mark): string {
    const { system, tools, project } = this.#layer.supportsTools ? prefix : plainPrefix(prefix);
    const opening: TemplateMessage[] = system === "" ? [] : [{ role: "system", content: mark(system) }];
    const all: Message[] = project === "" ? messages : [{ type: "note", text: project }, ...messages];
    // Told to keep reasoning that is gone, Qwen's templates write empty blocks, which the model then imitates.
    const pastReasoning = hasPastReasoning(messages);
    return this.#apply(opening, all, mark, { tools, pastReasoning, ...this.#thinking(effort) }).prompt;
  }

  syntax(request: GenerationRequest): Syntax {
    // Gemma 4 continues its own turn after a result, so its parser depends on what came last.
    const last = request.messages.findLast(({ type }) => type !== "note" || !this.#strictAfterResults);
    const afterResult = this.#layer.supportsTools && last?.type === "result";
    const schema = request.schema && withoutEmptySchemas(request.schema);
    const inputs = { ...this.#thinking(effortOf(request.thinking)), schema };
    const apply: ApplyTemplate = (tools, toolChoice) => {
      const stub = afterResult ? STUB_WITH_RESULT : STUB;
      const { prompt: _prompt, ...syntax } = this.#apply([], stub, String, { ...inputs, tools, toolChoice });
      return syntax;
    };
    const calls = allowedCalls(request);
    const key = JSON.stringify([calls, afterResult, inputs]);
    const syntax = this.#syntaxes.get(key) ?? buildSyntax(this.#layer, apply, calls);
    this.#syntaxes.set(key, syntax);
    return syntax;
  }

  parse(text: string, partial: boolean, syntax: Syntax): ParsedReply {
    const reply = this.#layer.parse(text, partial, syntax);
    return syntax.plainCalls ? extractPlainCall(reply, partial) : reply;
  }

  #apply(
    opening: TemplateMessage[],
    messages: Message[],
    mark: Mark,
    inputs: Omit<TemplateInputs, "messages">,
  ) {
    const attempt = (strictAfterResults: boolean) => {
      const reasoning = /reasoning_content|['".](reasoning|thinking)\b/.test(this.#layer.source);
      const shape = { parallelCalls: this.#layer.supportsParallelCalls, reasoning, strictAfterResults };
      return this.#layer.apply({
        ...inputs,
        messages: [...opening, ...toTemplateMessages(messages, mark, shape)],
      });
    };
    try {
      return attempt(this.#strictAfterResults);
    } catch {
      // Other templates refuse that order outright.
      return attempt(true);
    }
  }

  #thinking(effort: Effort): Pick<TemplateInputs, "thinking" | "effort"> {
    return { thinking: effort !== null, effort: this.#dial(effort) };
  }

  #dial(effort: Effort): TemplateInputs["effort"] {
    const names = this.#layer.supportsEffort ? dialSettings(effort, this.#profile) : [];
    const key = names.join();
    if (!this.#dials.has(key)) {
      // A dial that is only printed, as gpt-oss's is, takes any word but knows only the usual three.
      const known = names.filter(
        (name) => !String(name).startsWith("no") || this.#layer.source.includes(`${name}'`),
      );
      this.#dials.set(
        key,
        known.find((name) => this.#accepts(name)),
      );
    }
    return this.#dials.get(key);
  }

  #accepts(effort: string | number): boolean {
    const inputs = { tools: [], thinking: true, effort };
    return orUndefined(() => this.#apply([], STUB, String, inputs)) !== undefined;
  }
}

const STUB: Message[] = [{ type: "user", text: "." }];

const STUB_CALL: AssistantMessage = {
  type: "assistant",
  text: "",
  thinking: "",
  stop: "done",
  calls: [{ id: "stub", name: "stub", arguments: "{}" }],
};

const STUB_WITH_RESULT: Message[] = [
  ...STUB,
  STUB_CALL,
  { type: "result", callId: "stub", name: "stub", ok: true, text: "." },
];

/** What llama.cpp makes of the model's template for these tools. */
type ApplyTemplate = (tools: ToolSpec[], toolChoice: "auto" | "required") => Syntax;

interface AllowedCalls {
  tools: ToolSpec[];
  /** The reply must call one of them. Otherwise it may call anything, or nothing. */
  forced: boolean;
}

function allowedCalls({ callable, toolChoice, schema }: GenerationRequest): AllowedCalls {
  if (toolChoice === "none" || schema !== undefined) {
    return { tools: [], forced: false };
  }
  const tools = callable.filter(({ name }) => typeof toolChoice === "string" || name === toolChoice.name);
  return { tools, forced: toolChoice !== "auto" };
}

function buildSyntax(layer: ChatLayer, apply: ApplyTemplate, allowed: AllowedCalls): Syntax {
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
  const open = openSyntax(layer, apply([ANY_TOOL], "auto"));
  if (!allowed.forced) {
    return open ?? apply(unordered, "auto");
  }
  const forced = callAtOnce(apply(unordered, "auto")) ?? apply(unordered, "required");
  const tree = new Peg(forced.parser);
  for (const tool of tools) {
    holdArguments(tree, tool);
  }
  forgiveLineBreaks(tree);
  const grammar = layer.grammarOf(tree.save(), forced.lazy);
  return { ...forced, grammar, parser: (open ?? forced).parser, argumentTags: open?.argumentTags };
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
