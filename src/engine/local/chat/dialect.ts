import type { AssistantMessage, Message, Prefix } from "../../../core/conversation.ts";
import type { GenerationRequest } from "../../../core/engine.ts";
import { orUndefined } from "../../../core/failure.ts";
import { withoutEmptySchemas } from "../../../core/json-schema.ts";
import type { Profile } from "../../../core/profiles.ts";
import { hasPastReasoning } from "../../../core/reasoning.ts";
import type {
  ChatLayer,
  ParsedReply,
  Syntax,
  TemplateInputs,
  TemplateMessage,
} from "../native/chat-layer.ts";
import { type Mark, toTemplateMessages } from "./exchanges.ts";
import { extractPlainCall, plainMessage, plainPrefix } from "./plain-dialect.ts";
import { type Effort, dialSettings, effortOf } from "./sampling.ts";
import { type ApplyTemplate, allowedCalls, buildSyntax } from "./syntax.ts";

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
    const reply = this.#layer.parse(text, partial);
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
