// What the choice of a model depends on, as plain values.
import { totalMemory } from "../fit/host-memory.ts";
import type { EngineOptions } from "../protocol.ts";

export interface MachineFacts {
  memoryBytes: number;
  /** The GPUs that the engine would use, as one. On a Mac `bytes` is Metal's working-set limit. */
  gpu?: { name: string; bytes: number; unified: boolean };
}

type MachineOptions = Pick<EngineOptions, "home" | "backend" | "gpuLayers" | "memoryBytes">;

/** In GB/s, of each chip's full version. */
const APPLE_BANDWIDTH: Record<string, number> = {
  M1: 68,
  "M1 Pro": 200,
  "M1 Max": 400,
  "M1 Ultra": 800,
  M2: 100,
  "M2 Pro": 200,
  "M2 Max": 400,
  "M2 Ultra": 800,
  M3: 100,
  "M3 Pro": 150,
  "M3 Max": 400,
  "M3 Ultra": 819,
  M4: 120,
  "M4 Pro": 273,
  "M4 Max": 546,
  M5: 153,
  "M5 Pro": 307,
  "M5 Max": 614,
};

/** No driver reports its bandwidth. These are two channels of DDR4 or DDR5, and a mid-range card. */
const ASSUMED_BANDWIDTH = { host: 60, card: 400 };

/** In bytes a second. */
export function bandwidthOf({ gpu }: MachineFacts): { gpu: number; host: number; known: boolean } {
  const { host, card } = ASSUMED_BANDWIDTH;
  const known = APPLE_BANDWIDTH[/^Apple (M\d+(?: Pro| Max| Ultra)?)/.exec(gpu?.name ?? "")?.[1] ?? ""];
  const assumed = gpu === undefined || gpu.unified ? host : card;
  return { gpu: (known ?? assumed) * 1e9, host: host * 1e9, known: known !== undefined };
}

/** The GPUs are asked in an engine process. If that fails, so would a load, and they are not counted. */
export async function inspectMachine(options: MachineOptions, signal: AbortSignal): Promise<MachineFacts> {
  const memoryBytes = options.memoryBytes ?? totalMemory();
  const gpu = await findGpu(options, signal).catch(() => undefined);
  signal.throwIfAborted();
  return { memoryBytes, gpu };
}

async function findGpu(options: MachineOptions, signal: AbortSignal): Promise<MachineFacts["gpu"]> {
  const { wantsGpu } = await import("../native/backends.ts");
  if (!wantsGpu(options)) {
    return undefined;
  }
  const { selfTest } = await import("../self-test/self-test.ts");
  const { chooseGpus, sharesMemory } = await import("../fit/load.ts");
  const gpus = chooseGpus((await selfTest(options.home, { gpuBackend: true }, signal)).gpus, options);
  const name = gpus.map(({ description }) => description).join(" and ");
  const bytes = gpus.reduce((sum, { totalBytes }) => sum + totalBytes, 0);
  return gpus.length === 0 ? undefined : { name, bytes, unified: sharesMemory(gpus) };
}
