// Finds the names in a tree that may have changed. It is nearly all that a snapshot costs, so a large tree gets two threads.
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { askWorker } from "../../platform/worker.ts";
import { hasStampAt, readStamps } from "./stamp.ts";
import type { Tree } from "./walk.ts";

const ENTRY = Bun.isStandaloneExecutable
  ? "./features/undo/stamps.worker.ts"
  : join(import.meta.dir, "stamps.worker.ts");
/** Below this, a sweep takes less time than a thread takes to start. */
export const LEAST_FOR_THREAD = 5000;

export class Sweeper {
  readonly #signal: AbortSignal;
  #worker: Worker | undefined;
  #hasThread = availableParallelism() > 1;

  constructor(signal: AbortSignal) {
    this.#signal = signal;
  }

  async stale(tree: Tree): Promise<Set<string>> {
    const paths = [...tree.keys()];
    const held = [...tree.values()];
    const share = this.#hasThread && paths.length >= LEAST_FOR_THREAD ? Math.floor(paths.length / 2) : 0;
    const asked = share > 0 ? this.#readBeside(paths.slice(0, share)) : new Float64Array();
    const own = readStamps(paths.slice(share));
    const theirs = await asked;
    const isSame = (index: number) =>
      index < share
        ? hasStampAt(theirs, index, held[index]?.stamp)
        : hasStampAt(own, index - share, held[index]?.stamp);
    return new Set(paths.filter((_, index) => !isSame(index)));
  }

  async #readBeside(paths: string[]): Promise<Float64Array> {
    try {
      this.#worker ??= this.#start();
      return await askWorker<Float64Array, never>(
        this.#worker,
        paths.join("\0"),
        this.#signal,
        () => undefined,
      );
    } catch {
      this.#hasThread = false;
      return readStamps(paths);
    }
  }

  #start(): Worker {
    const worker = new Worker(ENTRY);
    this.#signal.addEventListener("abort", () => worker.terminate(), { once: true });
    return worker;
  }
}
