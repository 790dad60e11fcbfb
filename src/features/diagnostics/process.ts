import { type ChildProcess, spawn } from "node:child_process";
import type { Readable, Writable } from "node:stream";
import { describeError } from "../../core/failure.ts";
import { jobEnvironment } from "../../platform/environment.ts";
import { readFrames } from "../../platform/keeper.ts";

/** The keeper has a use of its own for the first three descriptors, so the protocol travels on two more. */
const ON_SPARE_DESCRIPTORS = ["/bin/sh", "-c", 'exec "$0" "$@" <&3 >&4 3<&- 4>&-'];
const WHOLE_LOG_BYTES = 1_000_000;
const KEPT_LOG_BYTES = 600;

export interface Launch {
  keeper: string;
  argv: string[];
  cwd: string;
  variables: Record<string, string>;
  confine: (argv: string[]) => string[];
}

/** A server, run as a job is: all that it starts ends with it, or with plank, even in a session of its own. */
export class ServerProcess {
  readonly input: Writable;
  readonly output: Readable;
  /** How the server itself ended, with the last of what it wrote to stderr. */
  readonly ended: Promise<string>;
  readonly #keeper: ChildProcess;
  readonly #gone: Promise<unknown>;

  constructor({ keeper, argv, cwd, variables, confine }: Launch) {
    // They are set inside the sandbox, since one such as LD_PRELOAD could otherwise act on its launcher.
    const assignments = Object.entries(variables).map(([name, value]) => `${name}=${value}`);
    const command = confine(["/usr/bin/env", ...assignments, ...ON_SPARE_DESCRIPTORS, ...argv]);
    this.#keeper = spawn(keeper, [String(WHOLE_LOG_BYTES), "adopt", ...command], {
      cwd,
      env: { ...jobEnvironment(cwd, undefined), PLANK_GPU_YIELD: undefined },
      stdio: ["pipe", "pipe", "ignore", "pipe", "pipe"],
    });
    this.#gone = new Promise((resolve) => this.#keeper.on("exit", resolve).on("error", resolve));
    this.input = this.#keeper.stdio[3] as Writable;
    this.output = this.#keeper.stdio[4] as Readable;
    for (const stream of this.#keeper.stdio) {
      // A broken pipe says less than the exit status that follows it.
      stream?.on("error", () => {});
    }
    this.ended = this.#watch().catch(describeError);
  }

  async stop(): Promise<void> {
    this.#keeper.stdin?.end();
    await this.#gone;
    this.input.destroy();
    this.output.destroy();
  }

  async #watch(): Promise<string> {
    let log = Buffer.alloc(0);
    for await (const event of readFrames(this.#keeper.stdout as Readable)) {
      if (event.type === "output") {
        log = Buffer.concat([log, event.bytes]).subarray(-KEPT_LOG_BYTES);
      } else if (event.type === "ended" || event.type === "left_running") {
        const said = log.toString().trim();
        return `it ended with status ${event.exitStatus}${said && `, after: ${said}`}`;
      }
    }
    return "its keeper was killed";
  }
}
