import { join } from "node:path";
import { Failure, describeError } from "../../core/failure.ts";
import { formatBytes, plural } from "../../core/text.ts";
import type { Check, Finding } from "./checks.ts";

interface Gpu {
  name: string;
  description: string;
  totalBytes: number;
}

type Trial = { kind: "decoding" | "state"; gpu?: string };

export interface EngineParts {
  home: string;
  /** The user has chosen the CPU. */
  cpuOnly: boolean;
  /** The user has chosen a GPU's backend by name. */
  wantedBackend: string | undefined;
  /** Loads the libraries in a new engine process, runs the trial if there is one, and ends the process. */
  selfTest(
    test: { gpuBackend: boolean; trial?: Trial },
    signal: AbortSignal,
  ): Promise<{ gpus: Gpu[]; cores: number }>;
}

const ON_MAC = process.platform === "darwin";
const GPU_BACKEND = ON_MAC ? "Metal" : "Vulkan";
const UPDATE_DRIVER = ON_MAC ? "Update macOS" : "Update the graphics driver";
const USE_SERVER = "A model behind a server (--provider openai) does not need this.";
const RESTORED = "a restored state gives the same logits";

export function engineChecks(parts: EngineParts): Check[] {
  const unpackAgain = `Delete ${join(parts.home, "native")}, which plank unpacks again`;
  const onCpu = async (trial: Trial | undefined, signal: AbortSignal) =>
    parts.selfTest({ gpuBackend: false, trial }, signal);
  const libraries: Check = {
    name: "Libraries",
    remedy: `${unpackAgain}. PLANK_HOME must be on a disk that has room and lets programs run.`,
    run: async (signal) =>
      `llama.cpp loads, and finds ${plural((await onCpu(undefined, signal)).cores, "core")}`,
  };
  const decoding: Check = {
    name: "CPU decoding",
    needs: libraries,
    remedy: `${unpackAgain}. ${USE_SERVER}`,
    run: (signal) => onCpu({ kind: "decoding" }, signal).then(() => "a batch and single tokens agree"),
  };
  const state: Check = {
    name: "CPU state",
    needs: decoding,
    remedy: `${unpackAgain}. ${USE_SERVER}`,
    run: (signal) => onCpu({ kind: "state" }, signal).then(() => RESTORED),
  };
  return [libraries, decoding, state, ...gpuChecks(parts, libraries)];
}

function gpuChecks(parts: EngineParts, libraries: Check): Check[] {
  let gpus: Gpu[] = [];
  const onEachGpu = async (kind: Trial["kind"], passed: string, signal: AbortSignal): Promise<Finding> => {
    if (parts.cpuOnly) {
      return { skipped: "the settings choose the CPU" };
    }
    for (const { name } of gpus) {
      await parts.selfTest({ gpuBackend: true, trial: { kind, gpu: name } }, signal).catch((error) => {
        throw new Failure(`${name}: ${describeError(error)}`);
      });
    }
    return passed;
  };
  const devices: Check = {
    name: `${GPU_BACKEND} devices`,
    needs: libraries,
    remedy: `${UPDATE_DRIVER}, and run plank from an ordinary terminal. ${USE_SERVER}`,
    async run(signal) {
      ({ gpus } = await parts.selfTest({ gpuBackend: true }, signal));
      return describeGpus(gpus, parts);
    },
  };
  const remedy = `${UPDATE_DRIVER}. Until then, run plank with --backend cpu.`;
  const decoding: Check = {
    name: `${GPU_BACKEND} decoding`,
    needs: devices,
    remedy,
    run: (signal) => onEachGpu("decoding", "a batch, single tokens and the CPU agree", signal),
  };
  const state: Check = {
    name: `${GPU_BACKEND} state`,
    needs: decoding,
    remedy,
    run: (signal) => onEachGpu("state", RESTORED, signal),
  };
  return [devices, decoding, state];
}

function describeGpus(gpus: Gpu[], { cpuOnly, wantedBackend }: EngineParts): Finding {
  const available = gpus.length > 0 ? GPU_BACKEND.toLowerCase() : undefined;
  if (wantedBackend !== undefined && wantedBackend !== available) {
    throw new Failure(`The settings choose ${wantedBackend}, which has no device here. Use --backend auto.`);
  }
  // Every Mac that plank runs on has a GPU, and ggml says nothing when a backend does not load.
  if (gpus.length === 0 && ON_MAC && !cpuOnly) {
    throw new Failure("Metal offers no device, so models would run slowly on the CPU.");
  }
  const named = gpus.map((gpu) => `${gpu.name}: ${gpu.description}, ${formatBytes(gpu.totalBytes)}`);
  return named.join("\n") || { skipped: "no GPU was found, so models run on the CPU" };
}
