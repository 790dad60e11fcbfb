import { MAIN_LANE } from "../../core/engine.ts";
import { EXIT, describeError } from "../../core/failure.ts";
import { after, waitFor } from "../../core/waiting.ts";
import { takeSignal } from "../../platform/gpu-signal.ts";
import type { Keeper, KeeperEvent } from "../../platform/keeper.ts";
import type { JobOutput } from "./output.ts";

type StopReason = "timeout" | "interrupt" | "stop";

/** What a shell reports for SIGTERM and SIGKILL. */
const STOPPED_STATUS = 143;
const KILLED_STATUS = 137;

export interface JobRequest {
  argv: string[];
  /** What the job is called in lists. */
  label: string;
  cwd: string;
  /** Of the agent that starts it, by default the main one. */
  lane?: string;
  timeoutSeconds?: number;
  variables?: Record<string, string>;
  /** The user typed it: the model is never told when it ends, and a daemon that it starts is left alone. */
  typed?: boolean;
  /** Gets the output as it comes, without colour and unmasked. */
  onText?: (text: string) => void;
}

/** One command and every process that it starts. */
export class Job {
  readonly id: number;
  readonly label: string;
  readonly cwd: string;
  readonly typed: boolean;
  readonly lane: string;
  readonly timeoutSeconds: number | undefined;
  readonly output: JobOutput;
  /** Settles when no process is left and all output is in. It never rejects. */
  readonly ended: Promise<void>;
  /** The command's process id, which is also its group's. */
  pid: number | undefined;
  exitStatus: number | undefined;
  stopReason: StopReason | undefined;
  /** What went wrong on plank's side, if anything did. */
  problem: string | undefined;
  /** The line with which the command asked for the GPU, by either signal. */
  gpuRequest: string | undefined;
  /** The model has been shown this job running, and not yet that it has ended. */
  awaited = false;
  readonly #keeper: Keeper;
  /** Settles when the command itself has exited, which may leave other processes running. */
  readonly #exit = Promise.withResolvers<void>();
  readonly #startedAt = performance.now();
  #endedAt: number | undefined;

  constructor(id: number, request: JobRequest, keeper: Keeper, output: JobOutput, signalPath?: string) {
    this.id = id;
    this.label = request.label;
    this.cwd = request.cwd;
    this.typed = request.typed ?? false;
    this.lane = request.lane ?? MAIN_LANE;
    this.timeoutSeconds = request.timeoutSeconds;
    this.output = output;
    this.#keeper = keeper;
    this.ended = this.#follow(signalPath);
  }

  get running(): boolean {
    return this.#endedAt === undefined;
  }

  get elapsedSeconds(): number {
    return ((this.#endedAt ?? performance.now()) - this.#startedAt) / 1000;
  }

  stop(reason: StopReason): Promise<void> {
    if (this.running && this.stopReason === undefined) {
      this.stopReason = reason;
      this.#keeper.stop();
    }
    return this.ended;
  }

  /** Waits up to `seconds` for the command to exit. An abort stops the job. */
  async attend(seconds: number | undefined, signal: AbortSignal): Promise<void> {
    await waitFor(this.#exit.promise, seconds, signal);
    if (signal.aborted || this.stopReason !== undefined) {
      await this.stop("interrupt");
    }
  }

  async #follow(signalPath: string | undefined): Promise<void> {
    const timer = after(this.timeoutSeconds, () => void this.stop("timeout"));
    try {
      await this.#readEvents();
    } catch (error) {
      this.problem = describeError(error);
    }
    clearTimeout(timer);
    this.#keeper.stop();
    await this.output.close().catch((error: unknown) => (this.problem = describeError(error)));
    this.exitStatus ??= KILLED_STATUS;
    const signalled = signalPath === undefined ? undefined : takeSignal(signalPath);
    this.gpuRequest = signalled ?? (this.exitStatus === EXIT.busy ? this.output.gpuRefusal : undefined);
    this.#endedAt = performance.now();
    this.#exit.resolve();
  }

  async #readEvents(): Promise<void> {
    for await (const event of this.#keeper.events()) {
      await this.#take(event);
      if (event.type === "ended") {
        return;
      }
    }
    this.#killGroup();
    this.problem = await this.#keeper.failure();
  }

  async #take(event: KeeperEvent): Promise<void> {
    switch (event.type) {
      case "started":
        this.pid = event.pid;
        return;
      case "output":
        return this.output.add(event.bytes);
      case "skipped":
        return this.output.skip(event.count);
      case "left_running":
        this.exitStatus = event.exitStatus;
        return this.#exit.resolve();
      case "ended":
        this.exitStatus = this.stopReason === undefined ? event.exitStatus : STOPPED_STATUS;
    }
  }

  /** The last resort, for a keeper that was killed. Once the command has exited, its id may be another's. */
  #killGroup(): void {
    try {
      if (this.pid !== undefined && this.pid > 1 && this.exitStatus === undefined) {
        process.kill(-this.pid, "SIGKILL");
      }
    } catch {
      // The group went with its keeper.
    }
  }
}
