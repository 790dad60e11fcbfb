import { mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { unpackBundle } from "../../../platform/assets.ts";
import { libraryFolder } from "../native/backends.ts";
import type { Hardware } from "../native/library.ts";
import { EngineProcess, appendToLog } from "../process.ts";
import type { Trial } from "../protocol.ts";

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
    const log = (text: string) => appendToLog(home, "engine.log", text);
    const child = new EngineProcess({ libraries, log, emit: () => {} });
    const stop = () => void child.stop();
    signal.addEventListener("abort", stop);
    try {
      return await child.call("selfTest", { libraries, trial }, () => {});
    } finally {
      signal.removeEventListener("abort", stop);
      await child.stop();
    }
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}
