import type { GenerationRequest } from "../../core/engine.ts";
import { plural } from "../../core/text.ts";
import { fewestPromptTokens } from "./size.ts";

/** Our estimate of a prompt runs high, so a reply always gets this much and the server judges. */
const LEAST_ROOM = 256;
/** Counts below this come from servers that report only what they had to read, or nothing real. */
const LEAST_CREDIBLE_COUNT = 1000;
const WINDOW_STEP = 1024;

/** A reply with less room than this is of little use, and compacting is the better cure. */
const LEAST_ROOM_TO_TRY = 1024;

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
