import { mkdtempSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { unpackBundle } from "../../../os/assets.ts";
import { appendToLog } from "../log.ts";
import type { Hardware } from "../native/library.ts";
import { EngineProcess } from "../process.ts";
import type { Trial } from "../protocol.ts";

const GPU_BACKEND = /^libggml-(metal|vulkan)/;

export interface SelfTest {
  /** Without the GPU's backend, a fault in it or in its driver cannot touch the result. */
  gpuBackend: boolean;
  trial?: Omit<Trial, "modelPath">;
}

/** Runs one test in an engine process of its own, which an abort ends. */
export async function selfTest(home: string, test: SelfTest, signal: AbortSignal): Promise<Hardware> {
  const unpacked = unpackBundle(home, "engine");
  // Libraries are loaded from here, so it lies where sandboxed commands cannot write.
  const scratch = mkdtempSync(join(home, "native", "self-test-"));
  try {
    const libraries = test.gpuBackend ? unpacked : linkWithoutGpu(unpacked, scratch);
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

/** ggml loads every backend that it finds in the folder. */
function linkWithoutGpu(unpacked: string, folder: string): string {
  for (const name of readdirSync(unpacked).filter((entry) => !GPU_BACKEND.test(entry))) {
    symlinkSync(join(unpacked, name), join(folder, name));
  }
  return folder;
}
