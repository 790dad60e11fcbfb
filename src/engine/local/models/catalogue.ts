// The downloads that plank suggests, and which of them suit a machine. No I/O.
import { Failure } from "../../../core/failure.ts";
import {
  GPU_MARGIN_BYTES,
  LARGEST_DEFAULT_WINDOW,
  SMALLEST_DEFAULT_WINDOW,
  planMemory,
} from "../fit/plan.ts";
import { type MachineFacts, bandwidthOf } from "./machine.ts";
import type { HubReference } from "./reference.ts";

interface Suggestion extends Required<HubReference> {
  bytes: number;
  projectorBytes: number;
  /** What each token of the window takes. */
  cacheBytes: number;
  /**
   * Of a mixture of experts: the share of its file that one token reads. Where the experts have fewer bits than
   * the weights that every token reads, that is more than the share of its parameters.
   */
  activeShare?: number;
  /** More bits of the same model add little and cost speed, so they wait for a GPU with this much memory. */
  leastGpuBytes?: number;
}

type Sizes = Pick<Suggestion, "bytes" | "projectorBytes" | "cacheBytes">;

const KIB = 1024;
const QWEN_27B = { repository: "unsloth/Qwen3.8-27B-GGUF", projectorBytes: 0.93e9, cacheBytes: 64 * KIB };
const DEEPSEEK = {
  repository: "unsloth/DeepSeek-V4-Flash-0731-GGUF",
  projectorBytes: 0,
  cacheBytes: 8 * KIB,
  activeShare: 0.095,
};

const SMALLEST: Suggestion = {
  repository: "unsloth/Qwen3.5-4B-GGUF",
  quant: "Q4_K_M",
  bytes: 2_740_937_888,
  projectorBytes: 0.67e9,
  cacheBytes: 32 * KIB,
};

/** Weakest first, by each model's published score on Terminal-Bench 2.1 and then by precision. */
export const CATALOGUE: Suggestion[] = [
  SMALLEST,
  {
    repository: "unsloth/Qwen3.5-9B-GGUF",
    quant: "Q4_K_M",
    bytes: 5_680_522_464,
    projectorBytes: 0.92e9,
    cacheBytes: 32 * KIB,
  },
  {
    repository: "unsloth/gemma-4-26B-A4B-it-qat-GGUF",
    quant: "UD-Q4_K_XL",
    bytes: 14_249_047_104,
    projectorBytes: 1.19e9,
    cacheBytes: 20 * KIB,
    activeShare: 3.8 / 25.2,
  },
  {
    repository: "unsloth/Qwen3.6-35B-A3B-GGUF",
    quant: "UD-Q4_K_M",
    bytes: 22_134_528_992,
    projectorBytes: 0.9e9,
    cacheBytes: 20 * KIB,
    activeShare: 0.12,
  },
  { ...QWEN_27B, quant: "UD-Q3_K_XL", bytes: 13_146_393_504 },
  { ...QWEN_27B, quant: "UD-Q4_K_M", bytes: 16_464_440_224, leastGpuBytes: 21e9 },
  { ...QWEN_27B, quant: "Q8_0", bytes: 29_047_086_048, leastGpuBytes: 60e9 },
  { ...DEEPSEEK, quant: "UD-IQ2_XXS", bytes: 90_860_736_928 },
  { ...DEEPSEEK, quant: "UD-IQ3_XXS", bytes: 102_999_888_416, leastGpuBytes: 120e9 },
];

/** An agent can do little in less. */
const LEAST_WINDOW = 16_384;
/** Compute buffers and recurrent state, as reported for the 27B with its prediction head. */
const WORKING_BYTES = 0.75e9;
/** The share of the memory's peak bandwidth that llama.cpp reaches in published runs. */
const EFFICIENCY = { dense: 0.6, mixture: 0.4 };
/** The estimate cannot tell speeds apart that are closer than this. */
const AS_FAST = 0.6;

export interface Offer {
  model: Suggestion;
  /** Undefined if not even the smallest model should fit. */
  window: number | undefined;
  tokensPerSecond: number;
}

/** The strongest model that fits, and the strongest of those that are about as fast as any. They may be one. */
export function suggestModels(machine: MachineFacts): { strongest: Offer; fastest: Offer } {
  const offer = (model: Suggestion): Offer => {
    const window = plannedWindow(model, machine);
    return { model, window, tokensPerSecond: estimateSpeed(model, machine, window) };
  };
  const offers = CATALOGUE.filter((model) => suits(model, machine)).map(offer);
  const strongest = offers.at(-1) ?? offer(SMALLEST);
  // What overflows a shared GPU's limit leaves too little memory for the system to stay fast.
  const roomy = offers.filter(
    ({ model }) =>
      !machine.gpu?.unified || needAt(model, LEAST_WINDOW) <= machine.gpu.bytes - GPU_MARGIN_BYTES,
  );
  const candidates = roomy.length > 0 ? roomy : offers;
  const top = Math.max(...candidates.map(({ tokensPerSecond }) => tokensPerSecond));
  const fastest = candidates.findLast(({ tokensPerSecond }) => tokensPerSecond >= top * AS_FAST);
  return { strongest, fastest: fastest ?? strongest };
}

/** Neither condition can fail by adding memory, which is why more of it never gets a weaker model. */
export function suits(model: Suggestion, machine: MachineFacts): boolean {
  const hasGpuRoom = (machine.gpu?.bytes ?? 0) >= (model.leastGpuBytes ?? 0);
  return hasGpuRoom && plannedWindow(model, machine, LEAST_WINDOW) !== undefined;
}

/** Writing a token reads the active weights once, from the GPU's memory or the machine's. */
export function estimateSpeed(model: Suggestion, machine: MachineFacts, window = LEAST_WINDOW): number {
  const onGpu = Math.min(
    1,
    Math.max(0, (machine.gpu?.bytes ?? 0) - GPU_MARGIN_BYTES) / needAt(model, window),
  );
  const { gpu, host } = bandwidthOf(machine);
  const seconds = model.bytes * (model.activeShare ?? 1) * (onGpu / gpu + (1 - onGpu) / host);
  return (model.activeShare === undefined ? EFFICIENCY.dense : EFFICIENCY.mixture) / seconds;
}

/** Whether the engine would load a file of this size. Its cache is not known, so that counts as nothing. */
export function fileFits(bytes: number, machine: MachineFacts): boolean {
  return plannedWindow({ bytes, projectorBytes: 0, cacheBytes: 0 }, machine) !== undefined;
}

function needAt({ bytes, projectorBytes, cacheBytes }: Sizes, window: number): number {
  return bytes + projectorBytes + WORKING_BYTES + cacheBytes * window;
}

/** The engine's own plan, made from an estimate of the need since there is no file to measure yet. */
function plannedWindow(model: Sizes, machine: MachineFacts, requested?: number): number | undefined {
  const { memoryBytes, gpu } = machine;
  const at = (window: number) =>
    gpu
      ? { hostBytes: 0, gpuBytes: needAt(model, window) }
      : { hostBytes: needAt(model, window), gpuBytes: 0 };
  const need = {
    trainedWindow: LARGEST_DEFAULT_WINDOW,
    smallest: at(SMALLEST_DEFAULT_WINDOW),
    largest: at(LARGEST_DEFAULT_WINDOW),
  };
  const idle = {
    totalBytes: memoryBytes,
    availableBytes: memoryBytes,
    gpuFreeBytes: gpu?.bytes ?? 0,
    unified: gpu?.unified ?? true,
    holders: [],
  };
  try {
    return planMemory("The model", need, idle, requested).window;
  } catch (error) {
    if (error instanceof Failure) {
      return undefined;
    }
    throw error;
  }
}
