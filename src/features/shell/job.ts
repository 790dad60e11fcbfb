import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { EXIT, Failure, describeError } from "../../core/failure.ts";
import { formatBytes, plural } from "../../core/text.ts";
import { after, waitFor } from "../../core/waiting.ts";
import { evict } from "../../platform/disk-cache.ts";
import { commandEnvironment, findShell } from "../../platform/environment.ts";
import { newSignalPath, takeSignal } from "../../platform/gpu-signal.ts";
import { Keeper, type KeeperEvent } from "../../platform/keeper.ts";
import { hasEnded } from "../../platform/lock.ts";
import { learnSecrets } from "../../platform/secret-files.ts";
import { JobOutput, OutputFile } from "./output.ts";

type StopReason = "timeout" | "interrupt" | "stop";

/** What a shell reports for SIGTERM and SIGKILL. */
const STOPPED_STATUS = 143;
const KILLED_STATUS = 137;

interface JobRequest {
  argv: string[];
  /** What the job is called in lists. */
  label: string;
  cwd: string;
  /** Of the agent that starts it, if one does. */
  lane?: string;
  timeoutSeconds?: number;
  variables?: Record<string, string>;
  /** The user typed it: the model is never told when it ends, and a daemon that it starts is left alone. */
  typed?: boolean;
  /** Gets the output as it comes, without colour and unmasked. */
  onText?: (text: string) => void;
}

interface TableOptions {
  home: string;
  limits(): { jobs: number; outputBytes: number };
  onEnd?(job: Job): void;
}

/** Older finished jobs are forgotten, and their output files deleted. */
const MOST_FINISHED = 200;

const NAMED_BY_PID = /^\d+-\w{6}$/;

/** Linux takes 128 KiB in one argument. A longer command runs from a file. */
const MOST_ARGUMENT_BYTES = 100_000;
const MOST_COMMAND_BYTES = 1_000_000;

/** One command and every process that it starts. */
export class Job {
  readonly id: number;
  readonly request: JobRequest;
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
  #wasStopped = false;

  constructor(id: number, request: JobRequest, keeper: Keeper, output: JobOutput, signalPath?: string) {
    this.id = id;
    this.request = request;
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
    const timer = after(this.request.timeoutSeconds, () => void this.stop("timeout"));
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
      case "stopped":
        this.#wasStopped = true;
        return;
      case "ended":
        // After Ctrl-Z the timer fires before plank has read that the job ended long ago.
        if (this.stopReason === "timeout" && !this.#wasStopped) {
          this.stopReason = undefined;
        }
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

/** Every job of this run. It touches the disk only once the first one starts. */
export class JobTable {
  readonly #options: TableOptions;
  readonly #jobs = new Map<number, Job>();
  #lastId = 0;
  #lastScript = 0;
  #folder: string | undefined;
  #closed = false;

  constructor(options: TableOptions) {
    this.#options = options;
  }

  all(): Job[] {
    return [...this.#jobs.values()];
  }

  running(): Job[] {
    return this.all().filter((job) => job.running);
  }

  start(request: JobRequest): Job {
    const { argv, cwd, variables, typed, onText } = request;
    const limits = this.#options.limits();
    // The user's own command may be the one that ends some of them.
    if (!typed && this.running().length >= limits.jobs) {
      throw new Failure(
        `the limit of ${plural(limits.jobs, "running job")} is reached. Stop one with bash_stop.`,
      );
    }
    learnSecrets(cwd, request.label);
    const folder = this.#openFolder();
    const signalPath = newSignalPath();
    const keeper = new Keeper({
      home: this.#options.home,
      argv,
      cwd,
      environment: { ...commandEnvironment(cwd, signalPath), ...variables },
      wholeBytes: limits.outputBytes,
      adoptDaemons: !typed,
    });
    const id = ++this.#lastId;
    const output = new JobOutput(new OutputFile(join(folder, `${id}.log`), limits.outputBytes), onText);
    const job = new Job(id, request, keeper, output, signalPath);
    this.#jobs.set(id, job);
    void job.ended.then(() => this.#options.onEnd?.(job));
    this.#forgetOldest();
    return job;
  }

  /** Stores a script where a job can read it and cannot change it, and returns its path. */
  saveScript(text: string, extension: string): string {
    const path = join(this.#openFolder(), `script-${++this.#lastScript}.${extension}`);
    try {
      writeFileSync(path, text, { mode: 0o600, flag: "wx" });
    } catch (error) {
      throw new Failure(`cannot store the script: ${describeError(error)}`);
    }
    return path;
  }

  /** The argument list that runs a checked `command`. */
  shellArguments(command: string): string[] {
    if (Buffer.byteLength(command) > MOST_ARGUMENT_BYTES) {
      return [findShell(), this.saveScript(command, "sh")];
    }
    return [findShell(), "-c", "--", command];
  }

  /** Stops the jobs of one agent, or of all. No agent is told that they have ended. */
  stopAll(lane?: string): Promise<void> {
    return this.discard((job) => lane === undefined || job.request.lane === lane);
  }

  /** The same for any choice of jobs. */
  async discard(isChosen: (job: Job) => boolean): Promise<void> {
    const jobs = this.all().filter(isChosen);
    for (const job of jobs) {
      job.awaited = false;
    }
    await Promise.all(jobs.map((job) => job.stop("stop")));
  }

  /** Stops every job and deletes all output. */
  async close(): Promise<void> {
    this.#closed = true;
    await this.stopAll();
    if (this.#folder !== undefined) {
      rmSync(this.#folder, { recursive: true, force: true });
    }
  }

  #openFolder(): string {
    if (this.#closed) {
      throw new Failure("plank is exiting, so the command was not run.");
    }
    if (this.#folder === undefined || !existsSync(this.#folder)) {
      this.#folder = createJobFolder(this.#options.home);
    }
    return this.#folder;
  }

  #forgetOldest(): void {
    const finished = this.all().filter((job) => !job.running && !job.awaited);
    for (const job of finished.slice(0, -MOST_FINISHED)) {
      this.#jobs.delete(job.id);
      rmSync(job.output.file.path, { force: true });
    }
  }
}

/**
 * Makes the folder for this run's output files and scripts, and removes those that a killed plank left.
 * It lies under plank's home, where a sandboxed command cannot swap a file for a link.
 */
function createJobFolder(home: string): string {
  const parent = join(home, "jobs");
  try {
    mkdirSync(parent, { recursive: true, mode: 0o700 });
    evict(parent, { ours: NAMED_BY_PID, isStale: ({ name }) => hasEnded(Number.parseInt(name, 10)) });
    return mkdtempSync(join(parent, `${process.pid}-`));
  } catch (error) {
    throw new Failure(`cannot make a folder for the command's output in ${parent}: ${describeError(error)}`);
  }
}

export function checkCommand(command: string): void {
  if (command.includes("\0")) {
    throw new Failure("a command cannot contain a NUL character. To output one, use printf '\\0'.");
  }
  if (Buffer.byteLength(command) > MOST_COMMAND_BYTES) {
    throw new Failure(`a command can be at most ${formatBytes(MOST_COMMAND_BYTES)}. Put the data in a file.`);
  }
}
