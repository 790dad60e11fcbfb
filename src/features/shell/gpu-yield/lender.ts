import type { Emit } from "../../../core/events.ts";
import { describeError } from "../../../core/failure.ts";
import type { Job } from "../jobs/job.ts";
import { endsInAmpersand } from "../jobs/shell.ts";

export interface LenderParts {
  /** Ends the engine's process, keeping its cache. Undefined while the engine in use is not a local one. */
  release: () => (() => Promise<void>) | undefined;
  reload: (signal: AbortSignal) => Promise<unknown>;
  emit: Emit;
}

/** Takes the local model off the GPU for the length of a command. */
export class GpuLender {
  readonly #parts: LenderParts;
  readonly #exiting = new AbortController();

  constructor(parts: LenderParts) {
    this.#parts = parts;
  }

  get hasModel(): boolean {
    return this.#parts.release() !== undefined;
  }

  /** The line with which a job asked for the GPU, if running it again without the model is in order. */
  requestOf(job: Job): string | undefined {
    const finished = !job.running && job.stopReason === undefined && !endsInAmpersand(job.label);
    return finished && this.hasModel ? job.gpuRequest : undefined;
  }

  /** Runs `work`, which unloads the model once it is sure to need that. The model comes back however `work` ends. */
  async lend<Result>(
    request: string | undefined,
    work: (unload: () => Promise<void>) => Promise<Result>,
  ): Promise<Result> {
    let unloaded = false;
    const unload = async () => {
      const text =
        request === undefined
          ? "plank: suspending the model for this command"
          : `plank: unloading the model to run the command again, as it reported "${request}"`;
      this.#parts.emit({ type: "notice", text });
      unloaded = true;
      await this.#parts.release()?.();
    };
    try {
      return await work(unload);
    } finally {
      if (unloaded) {
        await this.#reload();
      }
    }
  }

  /** A typed command gets one cycle of its own, whatever a turn has used. */
  async runTyped(run: () => Promise<Job>, signal: AbortSignal): Promise<Job> {
    const first = await run();
    const request = this.requestOf(first);
    if (request === undefined || signal.aborted) {
      return first;
    }
    return this.lend(request, async (unload) => {
      await unload();
      return signal.aborted ? first : run();
    });
  }

  /** Plank is exiting, so there is no use in loading the model again. */
  close(): void {
    this.#exiting.abort();
  }

  /** An interrupt was meant for the command, so the turn's signal does not stop this. */
  async #reload(): Promise<void> {
    const { emit, reload } = this.#parts;
    const { signal } = this.#exiting;
    if (signal.aborted) {
      return;
    }
    emit({ type: "notice", text: "plank: reloading the model, this takes a moment" });
    try {
      await reload(signal);
    } catch (error) {
      const text = `The model did not load again, and plank will retry at your next prompt: ${describeError(error)}`;
      if (!signal.aborted) {
        emit({ type: "notice", level: "error", text });
      }
    }
  }
}
