// What a model and its projector would take, asked of llama.cpp without loading them.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { writeAtomically } from "../../../platform/paths.ts";
import { type Library, asRequest } from "../native/library.ts";
import type { LoadOptions } from "../native/model.ts";
import { type ProjectorOptions, measureProjector } from "../vision/projector.ts";
import { digest } from "./identity.ts";
import {
  LARGEST_DEFAULT_WINDOW,
  MOST_SEQUENCES,
  type Measurement,
  type Need,
  SMALLEST_DEFAULT_WINDOW,
} from "./plan.ts";

/** The engine's process with no model. This and the next are as measured on Linux. */
const PROCESS_BYTES = 90e6;
/** The tokenizer's tables and the sampler's candidates, for each token of the vocabulary. */
const TOKEN_BYTES = 500;
const LOGIT_BYTES = 4;

/** What llama.cpp would allocate. Buffers hold the window, the recurrent state and a batch's workings. */
interface Allocations {
  host: { weights: number; buffers: number };
  gpu: { weights: number; buffers: number };
  repacks: boolean;
  /** The GPU reads the weights from the mapped file, as Metal does. */
  gpuMapsFiles: boolean;
  /** All the tensors of the model's files and the draft model's, each once. */
  fileBytes: number;
  /** Without the output layer, which `gpuLayers` counts too. */
  layers: number;
  vocabularySize: number;
  trainedWindow: number;
}

export interface Measured extends Measurement {
  repacks: boolean;
  gpuMapsFiles: boolean;
  /** The settings keep some of the layers or the experts on the CPU. */
  split: boolean;
  projector: Need;
  /** What each sequence after the first adds, at most. */
  sequence: Need;
}

interface Subject {
  model: LoadOptions;
  projector: ProjectorOptions | undefined;
  /** Changes whenever the files or the libraries do. */
  identity: string;
}

/** Measuring reads the vocabulary three times, so the answer is kept. */
export function measure(library: Library, subject: Subject, home: string): Measured {
  const key = digest({ ...subject, model: { ...subject.model, threads: 0 } }, PROCESS_BYTES, TOKEN_BYTES);
  const path = join(home, "engines", `need-${key}.json`);
  return recall(path) ?? keep(path, measureAfresh(library, subject));
}

function recall(path: string): Measured | undefined {
  try {
    const measured = JSON.parse(readFileSync(path, "utf8")) as Measured;
    const { trainedWindow, smallest, largest, projector, sequence } = measured;
    const bytes = [smallest, largest, projector, sequence].flatMap(({ hostBytes, gpuBytes }) => [
      hostBytes,
      gpuBytes,
    ]);
    return [trainedWindow, ...bytes].every(Number.isFinite) ? measured : undefined;
  } catch {
    return undefined;
  }
}

function measureAfresh(library: Library, { model, projector }: Subject): Measured {
  const at = (window: number, sequences = 1) => {
    // llama.cpp aborts unless a batch can hold a row, with logits, for each sequence.
    const [batch, mostOutputs] = [model.batch, model.mostOutputs].map((rows) => Math.max(rows, sequences));
    const request = asRequest({ ...model, window, sequences, batch, mostOutputs });
    return library.json<Allocations>(library.calls.plank_measure(request));
  };
  const smallest = at(SMALLEST_DEFAULT_WINDOW);
  const largest = needOf(at(LARGEST_DEFAULT_WINDOW), model);
  const shared = needOf(at(LARGEST_DEFAULT_WINDOW, MOST_SEQUENCES), model);
  const each = (place: keyof Need) => Math.max(0, shared[place] - largest[place]) / (MOST_SEQUENCES - 1);
  return {
    trainedWindow: smallest.trainedWindow,
    repacks: smallest.repacks,
    gpuMapsFiles: smallest.gpuMapsFiles,
    split: isSplit(smallest, model),
    smallest: needOf(smallest, model),
    largest,
    sequence: { hostBytes: each("hostBytes"), gpuBytes: each("gpuBytes") },
    projector: projector ? measureProjector(projector) : { hostBytes: 0, gpuBytes: 0 },
  };
}

type Placement = Pick<LoadOptions, "mostOutputs" | "gpuLayers" | "cpuMoe">;

function isSplit({ layers }: Allocations, { gpuLayers = Infinity, cpuMoe = false }: Placement): boolean {
  return cpuMoe || gpuLayers <= layers;
}

/**
 * Weights that the CPU repacks would be held twice if their file were mapped. A GPU that maps the file takes everything
 * from its first tensor to its last, which is nearly all of it however few are its own.
 */
export function readsFile(facts: Pick<Measured, "repacks" | "gpuMapsFiles">, partlyOnCpu: boolean): boolean {
  return facts.repacks || (facts.gpuMapsFiles && partlyOnCpu);
}

export function needOf(allocations: Allocations, model: Placement): Need {
  const { host, gpu, vocabularySize } = allocations;
  const weights = placeWeights(allocations, readsFile(allocations, isSplit(allocations, model)));
  const ownBytes = PROCESS_BYTES + vocabularySize * (TOKEN_BYTES + model.mostOutputs * LOGIT_BYTES);
  return { hostBytes: weights.hostBytes + host.buffers + ownBytes, gpuBytes: weights.gpuBytes + gpu.buffers };
}

function placeWeights({ host, gpu, gpuMapsFiles, fileBytes }: Allocations, isRead: boolean): Need {
  if (isRead || (gpu.weights > 0 && !gpuMapsFiles)) {
    return { hostBytes: host.weights, gpuBytes: gpu.weights };
  }
  // A mapped file is held once, and the GPU's view of it spans the tensors that the CPU reads, such as the embeddings.
  return gpu.weights > 0 ? { hostBytes: 0, gpuBytes: fileBytes } : { hostBytes: fileBytes, gpuBytes: 0 };
}

function keep(path: string, measured: Measured): Measured {
  try {
    writeAtomically(path, JSON.stringify(measured));
  } catch {
    // The next start measures again.
  }
  return measured;
}
