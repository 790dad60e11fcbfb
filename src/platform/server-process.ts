import { type ChildProcess, spawn } from "node:child_process";
import type { Readable, Writable } from "node:stream";
import { type KeeperOptions, keeperCommand, readFrames } from "./keeper.ts";

/** A program that plank talks to over its stdin and stdout, run under a keeper as a job is. */
export class ServerProcess {
  readonly input: Writable;
  readonly output: Readable;
  /** The server's own exit status, or undefined if its keeper failed or was killed. It never rejects. */
  readonly exited: Promise<number | undefined>;
  readonly #keeper: ChildProcess;
  readonly #gone: Promise<unknown>;

  /** `log` gets what the server writes to stderr. */
  constructor(options: KeeperOptions, log: (text: string) => void) {
    const [program, ...args] = keeperCommand(options, "server");
    this.#keeper = spawn(program, args, {
      cwd: options.cwd,
      env: options.environment,
      // The keeper has a use of its own for the first three descriptors, and gives the server the other two.
      stdio: ["pipe", "pipe", "ignore", "pipe", "pipe"],
    });
    this.#gone = new Promise((resolve) => this.#keeper.on("exit", resolve).on("error", resolve));
    this.input = this.#keeper.stdio[3] as Writable;
    this.output = this.#keeper.stdio[4] as Readable;
    for (const stream of this.#keeper.stdio) {
      // A broken pipe says less than the exit status that follows it.
      stream?.on("error", () => {});
    }
    this.exited = this.#watch(log).catch(() => undefined);
  }

  /** Ends the server and all that it started. */
  async stop(): Promise<void> {
    this.#keeper.stdin?.end();
    await this.#gone;
    this.input.destroy();
    this.output.destroy();
  }

  async #watch(log: (text: string) => void): Promise<number | undefined> {
    const decoder = new TextDecoder();
    for await (const event of readFrames(this.#keeper.stdout as Readable)) {
      if (event.type === "output") {
        log(decoder.decode(event.bytes, { stream: true }));
      } else if (event.type === "ended" || event.type === "left_running") {
        return event.exitStatus;
      }
    }
    return undefined;
  }
}
