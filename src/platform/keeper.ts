// The keeper, native/jobs/keeper.cpp, runs a program and ends all of its processes when plank asks or dies.
import { join } from "node:path";
import { Failure, describeError } from "../core/failure.ts";
import { unpackBundle } from "./assets.ts";

export interface KeeperOptions {
  home: string;
  argv: string[];
  cwd: string;
  environment: Record<string, string | undefined>;
  /** Past this much output, only samples of the newest arrive. */
  wholeBytes: number;
  /** Whether a daemon that detaches itself stays in the job, where the system can arrange that. */
  adoptDaemons: boolean;
}

export type KeeperEvent =
  | { type: "started"; pid: number }
  | { type: "output"; bytes: Uint8Array }
  | { type: "skipped"; count: number }
  /** The command has exited, and processes that it started have not. */
  | { type: "left_running"; exitStatus: number }
  /** A stop found processes to end. Without this, the job was over before the stop came. */
  | { type: "stopped" }
  | { type: "ended"; exitStatus: number };

/** A frame is a letter and a 64-bit number. Output follows its frame, whose number is its length. */
const HEADER_BYTES = 9;

export function keeperCommand(options: KeeperOptions, kind: "job" | "server"): [string, ...string[]] {
  const { home, wholeBytes, adoptDaemons, argv } = options;
  const program = join(unpackBundle(home, "jobs"), "job-keeper");
  return [program, String(wholeBytes), adoptDaemons ? "adopt" : "leave", kind, ...argv];
}

/** The keeper of one job, which has no input. */
export class Keeper {
  readonly #process: Bun.Subprocess<"pipe", "pipe", "pipe">;

  constructor(options: KeeperOptions) {
    const { cwd, environment } = options;
    const command = keeperCommand(options, "job");
    try {
      this.#process = Bun.spawn(command, { cwd, env: environment, stdio: ["pipe", "pipe", "pipe"] });
    } catch (error) {
      throw new Failure(`cannot start the command in ${cwd}: ${describeError(error)}`);
    }
  }

  /** They finish with `ended`, unless the keeper itself fails or is killed. */
  events(): AsyncGenerator<KeeperEvent> {
    return readFrames(this.#process.stdout);
  }

  /** Has every process of the job ended, with SIGTERM and then SIGKILL. */
  stop(): void {
    void this.#process.stdin.end();
  }

  /** Why the events finished early. */
  async failure(): Promise<string> {
    const [message, status] = await Promise.all([this.#process.stderr.text(), this.#process.exited]);
    return message.trim() || `the job's keeper ended with ${this.#process.signalCode ?? `status ${status}`}`;
  }
}

export async function* readFrames(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<KeeperEvent> {
  const header = Buffer.alloc(HEADER_BYTES);
  let filled = 0;
  let outputLeft = 0;
  for await (let chunk of chunks) {
    while (chunk.length > 0) {
      const part = chunk.subarray(0, outputLeft || HEADER_BYTES - filled);
      chunk = chunk.subarray(part.length);
      if (outputLeft > 0) {
        outputLeft -= part.length;
        yield { type: "output", bytes: part };
        continue;
      }
      header.set(part, filled);
      filled = (filled + part.length) % HEADER_BYTES;
      if (filled > 0) {
        continue;
      }
      const letter = header.toString("latin1", 0, 1);
      const value = Number(header.readBigUInt64LE(1));
      if (letter === "o") {
        outputLeft = value;
      } else {
        yield eventOf(letter, value);
      }
    }
  }
}

function eventOf(letter: string, value: number): KeeperEvent {
  switch (letter) {
    case "p":
      return { type: "started", pid: value };
    case "s":
      return { type: "skipped", count: value };
    case "l":
      return { type: "left_running", exitStatus: value };
    case "t":
      return { type: "stopped" };
    default:
      return { type: "ended", exitStatus: value };
  }
}
