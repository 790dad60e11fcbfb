import { totalmem } from "node:os";
import type { HubReference } from "./reference.ts";

export interface Suggestion extends HubReference {
  bytes: number;
  /** The least memory that it is suggested for. Machines report a little less than they were sold with. */
  fromGibibytes: number;
}

const SMALLEST = { repository: "unsloth/Qwen3.5-4B-GGUF", quant: "Q4_K_M", bytes: 2.7e9, fromGibibytes: 0 };

const CATALOGUE: Suggestion[] = [
  SMALLEST,
  { repository: "unsloth/Qwen3.5-9B-GGUF", quant: "Q4_K_M", bytes: 5.7e9, fromGibibytes: 14 },
  { repository: "unsloth/Qwen3.8-27B-GGUF", quant: "UD-Q4_K_M", bytes: 16.5e9, fromGibibytes: 29 },
  { repository: "unsloth/Qwen3.6-35B-A3B-GGUF", quant: "UD-Q4_K_M", bytes: 22.1e9, fromGibibytes: 34 },
];

/** The best model that should fit in `memoryBytes`. */
export function suggestModel(memoryBytes = machineMemory()): Suggestion {
  return CATALOGUE.findLast(({ fromGibibytes }) => fromGibibytes * 2 ** 30 <= memoryBytes) ?? SMALLEST;
}

/** A container's limit counts where there is one. */
function machineMemory(): number {
  return Math.min(totalmem(), process.constrainedMemory() || Infinity);
}
