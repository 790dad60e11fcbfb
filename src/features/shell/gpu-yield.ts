import type { Feature } from "../../agent/feature.ts";
import type { Emit } from "../../core/events.ts";
import { describeError } from "../../core/failure.ts";
import type { Tool, ToolOutput } from "../../core/tool.ts";
import type { ResolvedCall, Turn } from "../../core/turn.ts";
import type { RunControl } from "./bash.ts";
import { endsInAmpersand } from "./job-table.ts";
import type { Job } from "./job.ts";
import suspendText from "./suspend.md" with { type: "text" };

/** Also what keeps a program that always asks from reloading the model without end. */
const MOST_CYCLES = 2;
const LIMIT_REACHED = `limit of ${MOST_CYCLES} per turn reached`;

/** One `bash` call, and the means to run it. */
interface Attempt {
  args: ResolvedCall["args"];
  turn: Turn;
  run(control: RunControl): Promise<ToolOutput>;
}

export interface LenderParts {
  /** Ends the engine's process, keeping its cache. Undefined while the engine in use is not a local one. */
  release: () => (() => Promise<void>) | undefined;
  reload: (signal: AbortSignal) => Promise<unknown>;
  emit: Emit;
}

/** Gives the GPU to a `bash` command that needs it. `steeredBash` makes the tool for one run. */
export function gpuYieldFeature(lender: GpuLender, steeredBash: (control: RunControl) => Tool): Feature {
  const cycles = new Cycles(lender);
  return {
    stage: "gpu yield",
    get systemText() {
      return lender.hasModel ? suspendText : undefined;
    },
    aroundCall(call, next, turn) {
      if (call.tool.spec.name !== "bash" || !(lender.hasModel || isTrue(call.args.suspend_model))) {
        return next(call);
      }
      return cycles.run({
        args: call.args,
        turn,
        run: (control) => next({ ...call, tool: steeredBash(control) }),
      });
    },
    close: async () => lender.close(),
  };
}

class Cycles {
  readonly #lender: GpuLender;
  readonly #used = new WeakMap<Turn, number>();

  constructor(lender: GpuLender) {
    this.#lender = lender;
  }

  async run(attempt: Attempt): Promise<ToolOutput> {
    if (!isTrue(attempt.args.suspend_model)) {
      return this.#yieldIfAsked(attempt);
    }
    const obstacle = this.#obstacleToSuspending(attempt);
    return obstacle === undefined
      ? this.#withoutModel(attempt, undefined)
      : withLine(await attempt.run({}), obstacle);
  }

  #obstacleToSuspending({ args, turn }: Attempt): string | undefined {
    if (!this.#lender.hasModel) {
      return "suspend_model ignored: no local model to release";
    }
    if (isBackground(args)) {
      return "suspend_model ignored for background jobs";
    }
    return this.#spent(turn) ? `suspend_model ignored: ${LIMIT_REACHED}` : undefined;
  }

  async #yieldIfAsked(attempt: Attempt): Promise<ToolOutput> {
    let request: string | undefined;
    let report = "";
    const first = await attempt.run({
      onReport: (job, text) => {
        request = this.#lender.requestOf(job);
        report = text;
      },
    });
    if (request === undefined || isBackground(attempt.args) || attempt.turn.signal.aborted) {
      return first;
    }
    if (this.#spent(attempt.turn)) {
      return withLine(first, `GPU yield skipped: ${LIMIT_REACHED}`);
    }
    // Whatever an inner wrapper, such as a hook, added to the first result is still true.
    const added = first.text.includes(report) ? first.text.replace(report, "").trim() : "";
    return withLine(await this.#withoutModel(attempt, request), added);
  }

  /** The model is unloaded from inside the gate, so a call that is refused costs no reload. */
  #withoutModel(attempt: Attempt, request: string | undefined): Promise<ToolOutput> {
    return this.#lender.lend(request, (unload) => {
      const prepare = () => {
        this.#used.set(attempt.turn, (this.#used.get(attempt.turn) ?? 0) + 1);
        return unload();
      };
      return attempt.run({ prepare, toEnd: true });
    });
  }

  #spent(turn: Turn): boolean {
    return (this.#used.get(turn) ?? 0) >= MOST_CYCLES;
  }
}

function isTrue(value: unknown): boolean {
  return typeof value === "string" ? /^(?:true|1|yes)$/i.test(value.trim()) : value === true || value === 1;
}

function isBackground({ background, command }: ResolvedCall["args"]): boolean {
  return background === true || (typeof command === "string" && endsInAmpersand(command));
}

function withLine(output: ToolOutput, line: string): ToolOutput {
  return line === "" ? output : { ...output, text: `${output.text}\n${line}` };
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
