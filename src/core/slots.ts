export type Leave = () => void;

/** Admits a limited number at a time, in the order that they came. */
export class Slots {
  readonly #limit: () => number;
  readonly #waiting = new Set<() => void>();
  #taken = 0;

  constructor(limit: () => number) {
    this.#limit = limit;
  }

  /** An abort gives up the place in the queue, and rejects. */
  async take(signal?: AbortSignal): Promise<Leave> {
    signal?.throwIfAborted();
    const { promise, resolve, reject } = Promise.withResolvers<void>();
    const giveUp = () => this.#waiting.delete(resolve) && reject(signal?.reason);
    signal?.addEventListener("abort", giveUp);
    this.#waiting.add(resolve);
    this.#admit();
    await promise.finally(() => signal?.removeEventListener("abort", giveUp));
    let left = false;
    return () => {
      this.#taken -= left ? 0 : 1;
      left = true;
      this.#admit();
    };
  }

  #admit(): void {
    for (const admit of this.#waiting) {
      if (this.#taken >= this.#limit()) {
        return;
      }
      this.#waiting.delete(admit);
      this.#taken += 1;
      admit();
    }
  }
}
