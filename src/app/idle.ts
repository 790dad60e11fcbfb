import type { Feature } from "../agent/feature.ts";

/** Runs the features' idle work one after another, and gets out of the way when input arrives. */
export class IdleWork {
  readonly #features: Feature[];
  readonly #report: (error: unknown) => void;
  #running: { controller: AbortController; done: Promise<void> } | undefined;

  constructor(features: Feature[], report: (error: unknown) => void) {
    this.#features = features;
    this.#report = report;
  }

  start(): void {
    if (this.#running === undefined) {
      const controller = new AbortController();
      this.#running = { controller, done: this.#run(controller.signal) };
    }
  }

  async stop(): Promise<void> {
    this.#running?.controller.abort();
    await this.#running?.done;
    this.#running = undefined;
  }

  async #run(signal: AbortSignal): Promise<void> {
    const report = (error: unknown) => signal.aborted || this.#report(error);
    for (const feature of this.#features) {
      if (signal.aborted || (await feature.idle?.(signal).catch(report)) === "stop") {
        return;
      }
    }
  }
}
