/** Counts the time in which an agent, or one below it, is at work. Time in a queue is never counted. */
export class WorkClock {
  readonly #above: WorkClock | undefined;
  #working = 0;
  #since = 0;
  #leftMs = Infinity;
  #onExpiry = () => {};
  #timer: Timer | undefined;

  constructor(above: WorkClock | undefined) {
    this.#above = above;
  }

  /** Set while the clock stands still. */
  allow(milliseconds: number, onExpiry: () => void): void {
    this.#leftMs = milliseconds;
    this.#onExpiry = onExpiry;
  }

  resume(): void {
    this.#above?.resume();
    if (++this.#working === 1 && this.#leftMs < Infinity) {
      this.#since = performance.now();
      this.#timer = setTimeout(this.#onExpiry, Math.max(0, this.#leftMs));
    }
  }

  pause(): void {
    this.#above?.pause();
    if (--this.#working === 0) {
      clearTimeout(this.#timer);
      this.#leftMs -= performance.now() - this.#since;
    }
  }
}
