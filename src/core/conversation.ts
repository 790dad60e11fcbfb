import type { JsonObject } from "./json.ts";

/** A tool as the model sees it. */
export interface ToolSpec {
  name: string;
  description: string;
  /** A JSON Schema. */
  parameters: JsonObject;
}

/** What opens every prompt of a session, from most to least shared. It never changes within one. */
export interface Prefix {
  system: string;
  tools: ToolSpec[];
  /** Instructions and memory of this project. Engines put it at the head of the first user message. */
  project: string;
}

export interface ToolCall {
  id: string;
  name: string;
  /** As the model wrote them, so not always valid JSON. */
  arguments: string;
  /** The reply ended inside this call. It is answered with an error and never run. */
  incomplete?: boolean;
  /** Why the engine could not read this call. The model is told so, and it is never run. */
  problem?: string;
}

/** Nine letters and digits, which every provider and template accepts. */
export function callIdFrom(seed: string): string {
  return Bun.hash(seed).toString(36).padStart(9, "0").slice(-9);
}

/** The name of a call that was begun, but of which not even the name could be read. */
export const UNREADABLE = "unreadable";

export interface Usage {
  promptTokens: number;
  /** The part of the prompt that was already cached. */
  reusedTokens: number;
  generatedTokens: number;
  cacheWriteTokens?: number;
  firstTokenMs: number;
  tokensPerSecond: number;
}

/**
 * The exact token ids behind one local reply. Replaying the traces of a conversation gives the
 * next prompt's opening without rendering or tokenizing history again.
 */
interface TokenTrace {
  /** Identifies the vocabulary and template. Traces with another key are ignored. */
  key: string;
  /** How many tokens of the prompt earlier traces account for. */
  offset: number;
  /** How many they added up to, if the prompt went back to `offset` to drop their reasoning. */
  cutFrom?: number;
  /** The thinking effort that `framed` was rendered with, or null for none. */
  effort: number | null;
  /** The rest of the prompt. */
  framed: number[];
  /** What the model sampled, without its end-of-generation token. */
  sampled: number[];
}

export interface Image {
  mediaType: string;
  base64: string;
  /** What OCR found in it, kept in case the model turns out not to see. */
  text?: string;
}

interface UserMessage {
  type: "user";
  text: string;
  images?: Image[];
}

/** Text from plank to the model: the date, a reminder, a finished job. Engines send it as user text. */
export interface NoteMessage {
  type: "note";
  text: string;
  images?: Image[];
}

/** Opens a note that holds subagents' reports. */
export const SUBAGENT_NOTICE = "[SUBAGENT NOTIFICATION]";

export interface AssistantMessage {
  type: "assistant";
  text: string;
  thinking: string;
  calls: ToolCall[];
  stop: "done" | "length" | "interrupted";
  usage?: Usage;
  trace?: TokenTrace;
  /** What a provider needs to get this reply back in the form it sent it. Only that provider reads it. */
  wire?: JsonObject;
}

export interface ResultMessage {
  type: "result";
  callId: string;
  name: string;
  ok: boolean;
  text: string;
  images?: Image[];
}

export type Message = UserMessage | NoteMessage | AssistantMessage | ResultMessage;

/** One line of talk with the model. It only grows, except through `rebuild`. */
export interface Conversation {
  readonly id: string;
  prefix(): Prefix;
  messages(): readonly Message[];
  /** The message is stored before this returns. */
  append(message: Message): void;
  /** Replaces what the model sees, for compaction or a change of model. The log keeps what came before. */
  rebuild(reason: string, messages: Message[], prefix?: Prefix): void;
  /** A feature's JSON value. It follows the conversation through resume, fork, rebuild and rollback. */
  state(key: string): unknown;
  setState(key: string, value: unknown): void;
}
