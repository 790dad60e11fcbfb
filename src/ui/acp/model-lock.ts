import type { Driver } from "../../core/driver.ts";

type Occupant = Pick<Driver, "release">;

/**
 * Lets one session at a time have a local model in memory. A second copy would rarely fit, and with
 * `--wait` it would wait for ever on this process's own claim.
 */
export class ModelSeat {
  #occupant: Occupant | undefined;
  #last: Promise<unknown> = Promise.resolve();
  #wanted = 0;

  get busy(): boolean {
    return this.#wanted > 0;
  }

  /** Runs `work` after all that asked earlier. Undefined if the signal comes while it still waits. */
  async use<Result>(
    occupant: Occupant,
    signal: AbortSignal,
    work: () => Promise<Result>,
  ): Promise<Result | undefined> {
    const earlier = this.#last;
    const done = Promise.withResolvers<void>();
    this.#last = earlier.then(() => done.promise);
    this.#wanted += 1;
    try {
      await Promise.race([earlier, aborted(signal)]);
      if (signal.aborted) {
        return undefined;
      }
      if (this.#occupant !== occupant) {
        await this.#occupant?.release();
        this.#occupant = occupant;
      }
      return await work();
    } finally {
      this.#wanted -= 1;
      done.resolve();
    }
  }

  /** The next occupant waits for `closing`, since the model is in memory until then. */
  vacate(occupant: Occupant, closing: Promise<void>): void {
    if (this.#occupant === occupant) {
      this.#occupant = { release: () => closing };
    }
  }
}

export function aborted(signal: AbortSignal): Promise<undefined> {
  return new Promise((resolve) =>
    signal.aborted ? resolve(undefined) : signal.addEventListener("abort", () => resolve(undefined)),
  );
}
