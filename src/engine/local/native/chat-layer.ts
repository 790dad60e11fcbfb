import type { ToolCall, ToolSpec } from "../../../core/conversation.ts";
import type { JsonObject } from "../../../core/json.ts";
import { asRequest } from "./library.ts";
import type { Model } from "./model.ts";

/** A message in the form that chat templates take. */
export interface TemplateMessage {
  role: "system" | "user" | "assistant" | "tool";
  content: string;
  reasoning_content?: string;
  tool_calls?: { id: string; type: "function"; function: { name: string; arguments: string } }[];
  tool_call_id?: string;
  name?: string;
}

export interface TemplateInputs {
  messages: TemplateMessage[];
  tools: ToolSpec[];
  toolChoice?: "auto" | "required";
  thinking: boolean;
  effort?: string | number;
  /** Whether finished turns are written with their reasoning, where the template has an option for that. */
  pastReasoning?: boolean;
  schema?: JsonObject;
}

export const WORD_TRIGGER = 1;

/** The tags around an argument, in formats that write its text as it is. */
export interface ArgumentTags {
  /** The source of a regular expression. */
  opener: string;
  closer: string;
}

/** How a reply is constrained and read. */
export interface Syntax {
  generationPrompt: string;
  grammar: string;
  /** Calls are in plank's plain dialect, which the parser takes for text. */
  plainCalls?: boolean;
  argumentTags?: ArgumentTags;
  /** What the reply is made to start with. */
  opening?: string;
  /** The grammar sleeps until a trigger is sampled. */
  lazy: boolean;
  triggers: { type: number; value: string }[];
  /** The control tokens that the parser needs to see. */
  preservedTokens: string[];
  stops: string[];
  thinkingStart: string;
  thinkingEnds: string[];
  format: number;
  parser: string;
}

export interface SamplerOptions {
  temperature: number;
  topP: number;
  topK: number;
  minP: number;
  presencePenalty: number;
  repeatPenalty: number;
  seed?: number;
  thinkingBudget?: number;
  /** Comes before the end of the thinking when the budget runs out. */
  closingSentence?: string;
}

export interface ParsedReply {
  text: string;
  thinking: string;
  calls: ToolCall[];
}

interface TemplateFacts {
  source: string;
  capabilities: Record<string, boolean>;
}

/** llama.cpp's templates, grammars and parsers, for one model. */
export class ChatLayer {
  readonly source: string;
  readonly supportsTools: boolean;
  readonly supportsParallelCalls: boolean;
  readonly supportsEffort: boolean;
  readonly #model: Model;
  readonly #parsers = new WeakMap<Syntax, number>();

  /** With no `template`, the model's own is used. */
  constructor(model: Model, template: string | undefined) {
    const { library, handle } = model;
    const answer = library.calls.plank_use_template(handle, asRequest({ source: template }));
    const { source, capabilities } = library.json<TemplateFacts>(answer);
    this.#model = model;
    this.source = source;
    this.supportsTools = capabilities.supports_tools === true && capabilities.supports_tool_calls === true;
    this.supportsParallelCalls = capabilities.supports_parallel_tool_calls === true;
    this.supportsEffort = capabilities.supports_reasoning_effort === true;
  }

  apply(inputs: TemplateInputs): Syntax & { prompt: string } {
    const { library, handle } = this.#model;
    const tools = inputs.tools.map((spec) => ({ type: "function", function: spec }));
    const request = asRequest({ ...inputs, tools, parallelCalls: this.supportsParallelCalls });
    return library.json(library.calls.plank_apply_template(handle, request));
  }

  grammarOf(parser: string, lazy: boolean): string {
    const { library } = this.#model;
    return library.json(library.calls.plank_grammar(asRequest({ parser, lazy })));
  }

  /** Makes the sampler for one reply, which lasts until the model's `dropSampler`. */
  begin(syntax: Syntax, sampler: SamplerOptions): number {
    const { library, handle } = this.#model;
    const request = asRequest({ ...sampler, syntax: { ...syntax, parser: "" } });
    return library.json<{ id: number }>(library.calls.plank_add_sampler(handle, request)).id;
  }

  parse(text: string, partial: boolean, syntax: Syntax): ParsedReply {
    const { library, handle } = this.#model;
    const parser = this.#parsers.getOrInsertComputed(
      syntax,
      () => library.json<{ id: number }>(library.calls.plank_add_parser(handle, asRequest(syntax))).id,
    );
    return library.json(library.calls.plank_parse(handle, asRequest({ text, partial, parser })));
  }
}
