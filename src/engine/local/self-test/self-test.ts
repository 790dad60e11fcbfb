import { mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { unpackBundle } from "../../../platform/assets.ts";
import { libraryFolder } from "../native/backends.ts";
import type { Hardware } from "../native/library.ts";
import { EngineProcess, appendToLog } from "../process.ts";
import type { EngineOptions, ModelRun, Operations, Trial } from "../protocol.ts";
import { loadBesideOthers } from "../server/neighbours.ts";

export interface SelfTest {
  /** Without the GPU's backend, a fault in it or in its driver cannot touch the result. */
  gpuBackend: boolean;
  trial?: Omit<Trial, "modelPath">;
}

/** Runs one test in an engine process of its own, which an abort ends. */
export async function selfTest(home: string, test: SelfTest, signal: AbortSignal): Promise<Hardware> {
  const libraries = libraryFolder(unpackBundle(home, "engine"), test.gpuBackend);
  // The sample model is loaded from here, so it lies where sandboxed commands cannot write.
  const scratch = mkdtempSync(join(home, "native", "self-test-"));
  try {
    const trial = test.trial && { ...test.trial, modelPath: join(scratch, "sample.gguf") };
    return await callOnce({ home, libraries }, "selfTest", { libraries, trial }, signal);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

/** Loads the user's model in an engine process of its own, and times it. */
export function tryModel(options: EngineOptions, signal: AbortSignal): Promise<ModelRun> {
  return loadBesideOthers(options, undefined, (beside) => callOnce(options, "tryModel", beside, signal));
}

async function callOnce<Name extends keyof Operations>(
  { home, libraries }: Pick<EngineOptions, "home" | "libraries">,
  operation: Name,
  input: Operations[Name]["input"],
  signal: AbortSignal,
): Promise<Operations[Name]["output"]> {
  signal.throwIfAborted();
  const log = (text: string) => appendToLog(home, "engine.log", text);
  const child = new EngineProcess({ libraries, log, emit: () => {} });
  const stop = () => void child.stop();
  signal.addEventListener("abort", stop);
  try {
    return await child.call(operation, input, () => {});
  } finally {
    signal.removeEventListener("abort", stop);
    await child.stop();
  }
}
