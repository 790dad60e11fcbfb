import type { AssistantMessage, Message, Prefix, ToolCall, ToolSpec, Usage } from "./conversation.ts";
import type { StreamEvent } from "./events.ts";
import type { JsonObject } from "./json.ts";

export const MAIN_LANE = "main";

/** A named level, or an effort from 0 to 100. */
export type Thinking = "off" | "low" | "medium" | "max" | number;

/** The last characters of a draft are not read ahead: they may be a slip, or part of a token that is not complete. */
export function steadyPart(draft: string): string {
  return draft.trimEnd().slice(0, -8).toWellFormed();
}

export const LEVEL_EFFORTS = { low: 25, medium: 75, max: 100 };

/** Only what the user set. The family's profile, then the model's or the server's defaults, fill the rest. */
export interface Sampling {
  maxTokens?: number;
  temperature?: number;
  topP?: number;
  topK?: number;
  minP?: number;
  presencePenalty?: number;
  seed?: number;
}

export type ToolChoice = "auto" | "required" | "none" | { name: string };

export interface GenerationRequest {
  /** Requests on one lane continue each other. A side generation names a lane of its own. */
  lane: string;
  /** A later request may follow even a final reply, as on the main lane, so its state is worth keeping. */
  continued?: boolean;
  /** Nobody is watching for the reply, so a local engine serves other requests first. */
  background?: boolean;
  prefix: Prefix;
  /** Every attempt at the turn opens with this many of the messages, so the state at their end is worth keeping. */
  retriedFrom?: number;
  messages: readonly Message[];
  /** For `warm`: what the user has typed so far of the message that will follow these. */
  draft?: string;
  /** Every tool that the model may call, declared in the prefix or not. */
  callable: ToolSpec[];
  toolChoice: ToolChoice;
  /** Undefined when the user chose nothing: a local model then thinks at `low`, and a server decides. */
  thinking: Thinking | undefined;
  /** False leaves the reasoning of finished turns out of the prompt. Undefined leaves it to the family's profile. */
  keepReasoning?: boolean;
  sampling: Sampling;
  /** Local only: calls that could only fail again. A reply that opens with one is sampled again. */
  avoid?: ToolCall[];
  /** A JSON Schema for the reply's text. An engine that cannot enforce it leaves checking to the caller. */
  schema?: JsonObject;
}

export interface EngineInfo {
  model: string;
  contextWindow: number;
  /** The family whose profile applies, if the model is of one. */
  family?: string;
  /** How many requests it works on at once. A server may not say. */
  slots?: number;
  /** The size of a local model. */
  parameters?: number;
}

export interface Generation {
  request: GenerationRequest;
  emit: (event: StreamEvent) => void;
  signal: AbortSignal;
}

export interface Weighing {
  probabilities: number[];
  usage: Usage;
}

export interface Engine {
  /** Undefined until the model has taken an image or is known not to. */
  readonly seesImages?: boolean;
  /** Loads the model or finds it on the server, unless that is already done. */
  open(signal: AbortSignal): Promise<EngineInfo>;
  /**
   * Streams one reply. An abort resolves with the partial reply, which has `stop: "interrupted"` and
   * no calls. Any other failure rejects with a `Failure`, and the engine stays usable.
   */
  generate(generation: Generation): Promise<AssistantMessage>;
  /**
   * Local only: the probability that the reply starts with each of `answers`, read without generating.
   * They need not add up to 1. Undefined if aborted.
   */
  weigh?(generation: Generation, answers: string[]): Promise<Weighing | undefined>;
  /** Hosted only: whether the server lists a model of this name. */
  lists?(name: string, signal: AbortSignal): Promise<boolean>;
  /** Local only: reads as much of the next prompt as is already known, until aborted. False if no model is loaded. */
  warm?(request: GenerationRequest, signal: AbortSignal): Promise<boolean>;
  /** Local only: lets go of the model until the next `open`. `yielding` also unloads it, whoever else uses it. */
  release?(options?: { yielding: boolean }): Promise<void>;
  close(): Promise<void>;
}
