// A short run of the user's own model in the engine's Worker. It touches no saved state.
import { Failure } from "../../../core/failure.ts";
import { chooseGpus, placeModel } from "../fit/load.ts";
import { libraryFolder, wantsGpu } from "../native/backends.ts";
import { type Gpu, Library } from "../native/library.ts";
import type { Model } from "../native/model.ts";
import type { EngineOptions, ModelRun, Speed } from "../protocol.ts";

/** Enough for the kernels that read a prompt. */
const FIRST_BATCH = 32;
const BATCH_GROWTH = 4;
const MOST_DECODED = 32;
/** A slow machine is timed on fewer tokens. */
const ENOUGH_SECONDS = 2;
/** A prime, so that the tokens differ and a mixture of experts uses many of them. */
const TOKEN_STRIDE = 7919;

/** Nothing is freed: the process ends with its one run. */
export function runModel(options: EngineOptions): ModelRun {
  const library = new Library(libraryFolder(options.libraries, wantsGpu(options)), { log: true });
  const { model, window, place, planned, machine, onGpu } = placeModel(library, options, () => {});
  // The first use reads the weights from disk and compiles the GPU's kernels.
  decode(model, 0, FIRST_BATCH);
  decode(model, FIRST_BATCH, 1);
  const prefill = timePrefill(model, Math.min(options.batch, window - MOST_DECODED));
  const decoded = timeDecoding(model, prefill.tokens);
  if (!model.lastLogits().every(Number.isFinite)) {
    throw new Failure(
      "The logits are not numbers. The weights are damaged, or the backend computes them wrongly.",
    );
  }
  const free = (gpus: Gpu[]) => chooseGpus(gpus, options).reduce((sum, { freeBytes }) => sum + freeBytes, 0);
  const freeBytes = free(library.hardware.gpus);
  const gpu = {
    plannedBytes: planned.gpuBytes,
    usedBytes: Math.max(0, freeBytes - free(library.gpus())),
    freeBytes,
  };
  const host = {
    plannedBytes: planned.hostBytes,
    usedBytes: process.memoryUsage.rss(),
    freeBytes: Math.min(machine.availableBytes, machine.totalBytes),
  };
  return { place, window, host, gpu: onGpu ? gpu : undefined, prefill, decode: decoded };
}

/** The largest batch that the time allows, since a GPU is fast only on a large one. */
function timePrefill(model: Model, mostTokens: number): Speed {
  for (let tokens = FIRST_BATCH; ; tokens = Math.min(mostTokens, tokens * BATCH_GROWTH)) {
    model.truncate(0);
    const seconds = decode(model, 0, tokens);
    if (tokens >= mostTokens || seconds >= ENOUGH_SECONDS) {
      return { tokens, seconds };
    }
  }
}

function timeDecoding(model: Model, position: number): Speed {
  const speed = { tokens: 0, seconds: 0 };
  for (; speed.tokens < MOST_DECODED && speed.seconds < ENOUGH_SECONDS; speed.tokens++) {
    speed.seconds += decode(model, position + speed.tokens, 1);
  }
  return speed;
}

/** Returns the seconds that it took. */
function decode(model: Model, position: number, count: number): number {
  const tokenAt = (index: number) => ((position + index) * TOKEN_STRIDE) % model.facts.vocabularySize;
  const tokens = Array.from({ length: count }, (_, index) => tokenAt(index));
  const started = performance.now();
  model.decode(tokens, position, 1);
  return (performance.now() - started) / 1000;
}
