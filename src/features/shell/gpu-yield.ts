import type { Host } from "../../agent/host.ts";
import { describeError } from "../../core/failure.ts";
import { type ToolOutput, withWarnings } from "../../core/tool.ts";
import type { ResolvedCall, Turn } from "../../core/turn.ts";
import { isLocal } from "../../engine/slot.ts";
import { BASH, type RunControl, bashTool } from "./bash.ts";
import type { Job, JobTable } from "./job.ts";

/** Also what keeps a program that always asks from reloading the model without end. */
const MOST_CYCLES = 2;
const LIMIT_REACHED = `limit of ${MOST_CYCLES} per turn reached`;

/** One `bash` call, and the means to run it. */
interface Attempt {
  args: ResolvedCall["args"];
  turn: Turn;
  run(control: RunControl): Promise<ToolOutput>;
}

/** Takes the local model off the GPU for the length of a command that needs it. */
export class GpuYield {
  readonly #host: Host;
  readonly #jobs: JobTable;
  readonly #cycles = new WeakMap<Turn, number>();
  readonly #exiting = new AbortController();

  constructor(host: Host, jobs: JobTable) {
    this.#host = host;
    this.#jobs = jobs;
  }

  get hasModel(): boolean {
    return isLocal(this.#host.engines.engine);
  }

  aroundCall(
    call: ResolvedCall,
    next: (call: ResolvedCall) => Promise<ToolOutput>,
    turn: Turn,
  ): Promise<ToolOutput> {
    const { tool, args } = call;
    const suspends = isTrue(args.suspend_model);
    if (tool.spec.name !== BASH || !(this.hasModel || suspends)) {
      return next(call);
    }
    const run = (control: RunControl) => next({ ...call, tool: bashTool(this.#host, this.#jobs, control) });
    return suspends ? this.#suspend({ args, turn, run }) : this.#yieldIfAsked({ args, turn, run });
  }

  /** Calls `run`, and once more without the model if the command asks for the GPU, whatever a turn has used. */
  async runTyped(run: () => Promise<Job>, signal: AbortSignal): Promise<Job> {
    const first = await run();
    const request = this.#requestOf(first);
    if (request === undefined || signal.aborted) {
      return first;
    }
    return this.#lend(request, async (unload) => {
      await unload();
      return signal.aborted ? first : run();
    });
  }

  /** Plank is exiting, so there is no use in loading the model again. */
  close(): void {
    this.#exiting.abort();
  }

  async #suspend(attempt: Attempt): Promise<ToolOutput> {
    const obstacle = this.#obstacleToSuspending(attempt);
    return obstacle === undefined
      ? this.#withoutModel(attempt)
      : withWarnings(await attempt.run({}), obstacle);
  }

  #obstacleToSuspending({ args, turn }: Attempt): string | undefined {
    if (!this.hasModel) {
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
        request = this.#requestOf(job);
        report = text;
      },
    });
    if (request === undefined || isBackground(attempt.args) || attempt.turn.signal.aborted) {
      return first;
    }
    if (this.#spent(attempt.turn)) {
      return withWarnings(first, `GPU yield skipped: ${LIMIT_REACHED}`);
    }
    // Whatever an inner wrapper, such as a hook, added to the first result is still true.
    const added = first.text.includes(report) ? first.text.replace(report, "").trim() : "";
    return withWarnings(await this.#withoutModel(attempt, request), added);
  }

  /** The line with which a job asked for the GPU, if running it again without the model is in order. */
  #requestOf(job: Job): string | undefined {
    const finished = !job.running && job.stopReason === undefined && !endsInAmpersand(job.request.label);
    return finished && this.hasModel ? job.gpuRequest : undefined;
  }

  /** The model is unloaded from inside the gate, so a call that is refused costs no reload. */
  #withoutModel(attempt: Attempt, request?: string): Promise<ToolOutput> {
    return this.#lend(request, (unload) => {
      const prepare = () => {
        this.#cycles.set(attempt.turn, (this.#cycles.get(attempt.turn) ?? 0) + 1);
        return unload();
      };
      return attempt.run({ prepare, toEnd: true });
    });
  }

  #spent(turn: Turn): boolean {
    return (this.#cycles.get(turn) ?? 0) >= MOST_CYCLES;
  }

  /** Runs `work`, which unloads the model once it is sure to need that. The model comes back however `work` ends. */
  async #lend<Result>(
    request: string | undefined,
    work: (unload: () => Promise<void>) => Promise<Result>,
  ): Promise<Result> {
    let unloaded = false;
    const unload = async () => {
      const text =
        request === undefined
          ? "plank: suspending the model for this command"
          : `plank: unloading the model to run the command again, as it reported "${request}"`;
      this.#host.emit({ type: "notice", text });
      unloaded = true;
      if (this.hasModel) {
        await this.#host.engines.vacate();
      }
    };
    try {
      return await work(unload);
    } finally {
      if (unloaded && !this.#exiting.signal.aborted) {
        await this.#reload();
      }
    }
  }

  /** An interrupt was meant for the command, so the turn's signal does not stop this. */
  async #reload(): Promise<void> {
    const { emit, engines } = this.#host;
    const { signal } = this.#exiting;
    emit({ type: "notice", text: "plank: reloading the model, this takes a moment" });
    try {
      await engines.reoccupy(signal);
    } catch (error) {
      const text = `The model did not load again, and plank will retry at your next prompt: ${describeError(error)}`;
      if (!signal.aborted) {
        emit({ type: "notice", level: "error", text });
      }
    }
  }
}

function isTrue(value: unknown): boolean {
  return typeof value === "string" ? /^(?:true|1|yes)$/i.test(value.trim()) : value === true || value === 1;
}

function isBackground({ background, command }: ResolvedCall["args"]): boolean {
  return background === true || (typeof command === "string" && endsInAmpersand(command));
}

/** Whether the command puts its last part in the background. */
export function endsInAmpersand(command: string): boolean {
  return /(?<![&\\>])&$/.test(command.trimEnd().slice(-2));
}
