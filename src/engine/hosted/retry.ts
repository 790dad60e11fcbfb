import { setTimeout as sleep } from "node:timers/promises";
import type { StreamEvent } from "../../core/events.ts";
import { describe, isTransient } from "./diagnose.ts";
import type { ServerError } from "./server-error.ts";

const FIRST_DELAY_MS = 500;
const LONGEST_DELAY_MS = 30_000;
/** A longer `Retry-After` is a spent quota, which the user should hear about rather than sit through. */
const LONGEST_ASKED_MS = 120_000;

/** The tries that one request has left. */
export class Retries {
  readonly #most: number;
  readonly #emit: (event: StreamEvent) => void;
  #made = 0;

  constructor(most: number, emit: (event: StreamEvent) => void) {
    this.#most = most;
    this.#emit = emit;
  }

  /** Waits and returns true if the request is worth sending again. An abort ends the wait. */
  async waitAfter(error: ServerError, signal: AbortSignal): Promise<boolean> {
    const { retryAfterMs, kind } = error.details;
    if (this.#made >= this.#most || !isTransient(error) || (retryAfterMs ?? 0) > LONGEST_ASKED_MS) {
      return false;
    }
    // The jitter keeps parallel requests from coming back together.
    const backoff = Math.min(LONGEST_DELAY_MS, FIRST_DELAY_MS * 2 ** this.#made) * (1 - Math.random() / 4);
    const delay = retryAfterMs ?? backoff;
    this.#made += 1;
    const wait = `Trying again in ${Math.ceil(delay / 1000)} s`;
    if (this.#made === 1 && kind === "refused") {
      this.#emit({ type: "notice", level: "warning", text: `${describe(error)} ${wait}.` });
    }
    this.#emit({ type: "progress", activity: `${wait} (${this.#made} of ${this.#most})` });
    await sleep(delay, undefined, { signal }).catch(() => {});
    return true;
  }
}
