import type { Message } from "../../core/conversation.ts";
import type { GenerationRequest } from "../../core/engine.ts";
import { TOKENS_PER_IMAGE } from "../../core/images.ts";
import { tokensShed } from "../../core/reasoning.ts";
import { estimateTokens, plural } from "../../core/text.ts";

/** Our estimate of a prompt runs high, so a reply always gets this much and the server judges. */
const LEAST_ROOM = 256;
/** Counts below this come from servers that report only what they had to read, or nothing real. */
const LEAST_CREDIBLE_COUNT = 1000;
const WINDOW_STEP = 1024;

/** A reply with less room than this is of little use, and compacting is the better cure. */
const LEAST_ROOM_TO_TRY = 1024;

const TOKENS_PER_FRAME = 4;
/** Prose and code come to at least this much of the high estimate. */
const USUAL_SHARE_OF_ESTIMATE = 0.7;

/** Ever smaller limits for a reply, for when the prompt was longer than we reckoned. */
export function halvings(room: number): number[] {
  const half = Math.floor(room / 2);
  return Number.isFinite(half) && half >= LEAST_ROOM_TO_TRY ? [half, ...halvings(half)] : [];
}

/** What is known of the model's window, from the most trusted source to the least. */
export class Window {
  /** From an error that named the limit. */
  #refusedPast: number | undefined;
  readonly #chosen: number | undefined;
  /** From a prompt that the server cut without a word. */
  #cutAt: number | undefined;
  served: number | undefined;
  readonly #assumed: number;
  #longestReply = Infinity;

  constructor(chosen: number | undefined, assumed: number) {
    this.#chosen = chosen;
    this.#assumed = assumed;
  }

  get known(): number | undefined {
    const believed = this.#chosen ?? this.#cutAt ?? this.served;
    // An error may not widen the window that the user chose.
    return this.#refusedPast === undefined ? believed : Math.min(this.#refusedPast, this.#chosen ?? Infinity);
  }

  get tokens(): number {
    return this.known ?? this.#assumed;
  }

  /** The tokens left for a reply. A guess at the window never shortens one. */
  roomAfter(promptTokens: number): number {
    return Math.min(this.#longestReply, Math.max(LEAST_ROOM, (this.known ?? Infinity) - promptTokens));
  }

  refusedReplyPast(limit: number | undefined): void {
    this.#longestReply = limit ?? this.#longestReply;
  }

  refusedPast(limit: number | undefined): void {
    this.#refusedPast = limit ?? this.#refusedPast;
  }

  /** A warning, if the server read far less than was sent. */
  checkCount(request: GenerationRequest, counted: number | undefined): string | undefined {
    if (
      counted === undefined ||
      counted < LEAST_CREDIBLE_COUNT ||
      counted >= fewestPromptTokens(request, counted)
    ) {
      return undefined;
    }
    const rounded = Math.ceil(counted / WINDOW_STEP) * WINDOW_STEP;
    if (rounded - counted <= 8) {
      this.#cutAt = rounded;
    }
    return (
      `The server read only ${plural(counted, "token")} of a longer prompt, so the model missed part of it. ` +
      "Raise the server's context length: OLLAMA_CONTEXT_LENGTH for Ollama, -c for llama-server."
    );
  }
}

/** A high estimate of the whole prompt, from its text alone. */
function estimatePrompt({ prefix, messages }: GenerationRequest): number {
  return (
    estimateTokens(prefix.system + prefix.project + JSON.stringify(prefix.tools)) + estimateAll(messages)
  );
}

/** The server's own count as of this model's last reply, and an estimate of what came after. */
export function expectedPrompt(request: GenerationRequest, origin: string): number {
  const position = request.messages.findLastIndex((message) => message.type === "assistant");
  const last = request.messages[position];
  const estimate = estimatePrompt(request);
  if (last?.type !== "assistant" || last.usage === undefined || last.wire?.origin !== origin) {
    return estimate;
  }
  const { promptTokens, generatedTokens } = last.usage;
  const kept = promptTokens + generatedTokens - tokensShed(request.messages, request.keepReasoning);
  const counted = kept + estimateAll(request.messages.slice(position + 1));
  // After a compaction, a kept reply still carries the count of the longer conversation.
  return counted > 2 * estimate ? estimate : counted;
}

/**
 * A low estimate: a word takes at least one token, and a token rarely covers eight characters of anything but
 * indentation and rules. It is worked out only when `counted` is low enough for it to matter.
 */
function fewestPromptTokens(request: GenerationRequest, counted: number): number {
  if (counted > USUAL_SHARE_OF_ESTIMATE * estimatePrompt(request)) {
    return 0;
  }
  const { prefix, messages } = request;
  const text = [prefix.system, prefix.project, ...messages.map(textOfMessage)].join(" ");
  const squeezed = text.replaceAll(/([\s\p{P}\p{S}])\1+/gu, "$1");
  const words = squeezed.length - squeezed.replaceAll(/(?<=\S)\s/g, "").length;
  return Math.max(words * 0.9, squeezed.length / 8);
}

function estimateAll(messages: readonly Message[]): number {
  return messages.reduce((sum, message) => sum + TOKENS_PER_FRAME + estimateMessage(message), 0);
}

function estimateMessage(message: Message): number {
  const images = "images" in message ? (message.images?.length ?? 0) : 0;
  return estimateTokens(textOfMessage(message)) + images * TOKENS_PER_IMAGE;
}

/** Thinking is left out, since most templates drop it from earlier turns. */
function textOfMessage(message: Message): string {
  const calls = message.type === "assistant" ? message.calls : [];
  return message.text + calls.map((call) => call.name + call.arguments).join("");
}
