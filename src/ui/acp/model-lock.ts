import type { Driver } from "../../core/driver.ts";
import { waitFor } from "../../core/waiting.ts";

type Holder = Pick<Driver, "release">;

/**
 * Lets one session at a time have a local model in memory. A second copy would rarely fit, and with
 * `--wait` it would wait for ever on this process's own claim.
 */
export class ModelLock {
  #holder: Holder | undefined;
  #last: Promise<unknown> = Promise.resolve();
  #wanted = 0;

  get busy(): boolean {
    return this.#wanted > 0;
  }

  /** Runs `work` after all that asked earlier. Undefined if the signal comes while it still waits. */
  async use<Result>(
    holder: Holder,
    signal: AbortSignal,
    work: () => Promise<Result>,
  ): Promise<Result | undefined> {
    const earlier = this.#last;
    const done = Promise.withResolvers<void>();
    this.#last = earlier.then(() => done.promise);
    this.#wanted += 1;
    try {
      await waitFor(earlier, undefined, signal);
      if (signal.aborted) {
        return undefined;
      }
      if (this.#holder !== holder) {
        await this.#holder?.release();
        this.#holder = holder;
      }
      return await work();
    } finally {
      this.#wanted -= 1;
      done.resolve();
    }
  }

  /** The next holder waits for `closing`, since the model is in memory until then. */
  vacate(holder: Holder, closing: Promise<void>): void {
    if (this.#holder === holder) {
      this.#holder = { release: () => closing };
    }
  }
}
