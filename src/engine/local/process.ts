import { appendFileSync, statSync, writeFileSync } from "node:fs";
import { constants } from "node:os";
import { join } from "node:path";
import type { StreamEvent } from "../../core/events.ts";
import { ContextOverflow, Failure } from "../../core/failure.ts";
import { reexecEnvironment } from "../../platform/environment.ts";
import type { FromEngine, Operations } from "./protocol.ts";

interface Waiter {
  emit: (event: StreamEvent) => void;
  resolve: (output: unknown) => void;
  reject: (error: Error) => void;
}

export interface ProcessOptions {
  /** The libraries look for each other in the working folder, which must not be the user's project. */
  libraries: string;
  /** Takes what llama.cpp prints. */
  log: (text: string) => void;
  /** Takes an event that no command waits on, such as a failed save while idle. */
  emit: (event: StreamEvent) => void;
}

const KEPT_LOG_CHARACTERS = 4096;

const MOST_LOG_BYTES = 1_000_000;

/** The status of `abandon_backend` in the shim. */
const BACKEND_FAILED = 70;

/** The engine's process ended by itself. */
export class EngineCrash extends Failure {}

/** The device failed while computing, and the engine ended before anything of that could be saved. */
export class BackendFailure extends EngineCrash {}

/** A child run of this executable that holds the model. A native abort ends only it. */
export class EngineProcess {
  readonly #child: Bun.Subprocess<"ignore", "ignore", "pipe">;
  readonly #waiters = new Map<number, Waiter>();
  readonly #ended: Promise<void>;
  #crash: EngineCrash | undefined;
  #nextId = 1;
  #recentLog = "";

  constructor({ libraries, log, emit }: ProcessOptions) {
    this.#child = Bun.spawn([process.execPath, "--engine-process"], {
      cwd: libraries,
      // Without the variable, ggml starts a debugger on abort to print a backtrace.
      env: { ...reexecEnvironment(), GGML_NO_BACKTRACE: "1" },
      stdio: ["ignore", "ignore", "pipe"],
      // In a session of its own, the terminal's Ctrl-C does not reach it.
      detached: true,
      serialization: "advanced",
      ipc: (message: FromEngine) => this.#receive(message, emit),
    });
    this.#ended = this.#watch(log);
  }

  get alive(): boolean {
    return this.#child.exitCode === null && this.#child.signalCode === null;
  }

  /** Commands run one at a time, in order. An abort asks the command to stop early; it still answers. */
  async call<Name extends keyof Operations>(
    operation: Name,
    input: Operations[Name]["input"],
    emit: Waiter["emit"],
    signal?: AbortSignal,
  ): Promise<Operations[Name]["output"]> {
    if (this.#crash !== undefined) {
      throw this.#crash;
    }
    const id = this.#nextId++;
    const { promise, resolve, reject } = Promise.withResolvers<unknown>();
    const cancel = () => this.#send({ id, operation: "cancel" });
    this.#waiters.set(id, { emit, resolve, reject });
    this.#send({ id, operation, input });
    signal?.addEventListener("abort", cancel);
    if (signal?.aborted) {
      cancel();
    }
    try {
      return (await promise) as Operations[Name]["output"];
    } finally {
      signal?.removeEventListener("abort", cancel);
      this.#waiters.delete(id);
    }
  }

  /** Once this resolves, the model's memory is free. */
  async stop(): Promise<void> {
    this.#child.kill("SIGKILL");
    await this.#ended;
  }

  #send(message: object): void {
    try {
      this.#child.send(message);
    } catch {
      // The process has just ended, which `#watch` reports to every waiter.
    }
  }

  #receive(message: FromEngine, unclaimed: Waiter["emit"]): void {
    const waiter = this.#waiters.get(message.id);
    if (message.type === "event") {
      (waiter?.emit ?? unclaimed)(message.event);
    } else if (message.type === "done") {
      waiter?.resolve(message.output);
    } else if (message.overflowedWindow === undefined) {
      waiter?.reject(new Failure(message.message, message.exitStatus));
    } else {
      waiter?.reject(new ContextOverflow(message.message, message.overflowedWindow));
    }
  }

  async #watch(log: ProcessOptions["log"]): Promise<void> {
    for await (const text of this.#child.stderr.pipeThrough(new TextDecoderStream())) {
      this.#recentLog = (this.#recentLog + text).slice(-KEPT_LOG_CHARACTERS);
      log(text);
    }
    await this.#child.exited;
    this.#crash =
      this.#child.exitCode === BACKEND_FAILED
        ? new BackendFailure(this.#describeBackendFailure())
        : new EngineCrash(this.#describeEnd());
    for (const waiter of this.#waiters.values()) {
      waiter.reject(this.#crash);
    }
  }

  #describeBackendFailure(): string {
    const cause = this.#recentLog.trim().split("\n").at(-1) ?? "";
    return `The engine's backend failed: ${cause.replace(/^(\w+: )?error: /, "").slice(0, 200)}.`;
  }

  #describeEnd(): string {
    const { signalCode, exitCode } = this.#child;
    if (signalCode === "SIGKILL" || exitCode === 128 + constants.signals.SIGKILL) {
      return "The engine was killed, perhaps for lack of memory (a smaller --ctx needs less).";
    }
    const lines = this.#recentLog.split("\n");
    const cause = lines
      .findLast((line) => /GGML_|what\(\)|panic|error/i.test(line))
      ?.trim()
      .slice(0, 200);
    return `The engine crashed (${signalCode ?? `status ${exitCode}`})${cause ? `: ${cause}` : ""}.`;
  }
}

/** Keeps llama.cpp's own output off the screen, in a file that starts again when it grows large. */
export function appendToLog(home: string, name: "engine.log" | "gpu-yield.log", text: string): void {
  const path = join(home, name);
  try {
    const full = (statSync(path, { throwIfNoEntry: false })?.size ?? 0) > MOST_LOG_BYTES;
    (full ? writeFileSync : appendFileSync)(path, text, { mode: 0o600 });
  } catch {
    // The log is a convenience, and a crash is reported without it.
  }
}
