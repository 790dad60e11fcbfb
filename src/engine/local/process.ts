import { appendFileSync, statSync, writeFileSync } from "node:fs";
import { constants } from "node:os";
import { join } from "node:path";
import type { Failure } from "../../core/failure.ts";
import { engineEnvironment } from "./environment.ts";
import { BackendFailure, EngineCrash, EngineLink, KILLED, type Listener } from "./link.ts";
import type { FromEngine, ToEngine } from "./protocol.ts";

interface ProcessOptions {
  /** The libraries look for each other in the working folder, which must not be the user's project. */
  libraries: string;
  /** Takes what llama.cpp prints. */
  log: (text: string) => void;
  emit: Listener;
}

export type LogName = "engine.log" | "gpu-yield.log";

const KEPT_LOG_CHARACTERS = 4096;

const MOST_LOG_BYTES = 1_000_000;

/** The status of `abandon_backend` in the shim. */
const BACKEND_FAILED = 70;

/** A child run of this executable that holds the model. A native abort ends only it. */
export class EngineProcess extends EngineLink {
  readonly ended: Promise<Failure>;
  readonly #child: Bun.Subprocess<"ignore", "ignore", "pipe">;
  #recentLog = "";

  constructor({ libraries, log, emit }: ProcessOptions) {
    super(emit);
    this.#child = Bun.spawn([process.execPath, "--engine-process"], {
      cwd: libraries,
      // Without the variable, ggml starts a debugger on abort to print a backtrace.
      env: { ...engineEnvironment(), GGML_NO_BACKTRACE: "1" },
      stdio: ["ignore", "ignore", "pipe"],
      // In a session of its own, the terminal's Ctrl-C does not reach it.
      detached: true,
      serialization: "advanced",
      ipc: (message: FromEngine) => this.receive(message),
    });
    this.ended = this.#watch(log);
  }

  get pid(): number {
    return this.#child.pid;
  }

  get alive(): boolean {
    return this.#child.exitCode === null && this.#child.signalCode === null;
  }

  async leave(): Promise<void> {
    // A crash while saving costs the cache and nothing else.
    await this.call("unload", undefined).catch(() => undefined);
    await this.stop();
  }

  /** Once this resolves, the model's memory is free. */
  async stop(): Promise<void> {
    this.#child.kill("SIGKILL");
    await this.ended;
  }

  protected send(message: ToEngine): void {
    try {
      this.#child.send(message);
    } catch {
      // The process has just ended, which `#watch` reports to every waiter.
    }
  }

  async #watch(log: ProcessOptions["log"]): Promise<Failure> {
    for await (const text of this.#child.stderr.pipeThrough(new TextDecoderStream())) {
      this.#recentLog = (this.#recentLog + text).slice(-KEPT_LOG_CHARACTERS);
      log(text);
    }
    await this.#child.exited;
    return this.finish(
      this.#child.exitCode === BACKEND_FAILED
        ? new BackendFailure(this.#describeBackendFailure())
        : new EngineCrash(this.#describeEnd()),
    );
  }

  #describeBackendFailure(): string {
    const cause = this.#recentLog.trim().split("\n").at(-1) ?? "";
    return `The engine's backend failed: ${cause.replace(/^(\w+: )?error: /, "").slice(0, 200)}.`;
  }

  #describeEnd(): string {
    const { signalCode, exitCode } = this.#child;
    if (signalCode === "SIGKILL" || exitCode === 128 + constants.signals.SIGKILL) {
      return KILLED;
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
export function appendToLog(home: string, name: LogName, text: string): void {
  const path = join(home, name);
  try {
    const full = (statSync(path, { throwIfNoEntry: false })?.size ?? 0) > MOST_LOG_BYTES;
    (full ? writeFileSync : appendFileSync)(path, text, { mode: 0o600 });
  } catch {
    // The log is a convenience, and a crash is reported without it.
  }
}
