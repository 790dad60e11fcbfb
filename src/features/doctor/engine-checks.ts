import { join } from "node:path";
import type { Configured } from "../../config/configured.ts";
import type { Settings } from "../../config/schema.ts";
import { Failure, describeError } from "../../core/failure.ts";
import { formatBytes, plural } from "../../core/text.ts";
import type { Hardware } from "../../engine/local/native/library.ts";
import type { SelfTest } from "../../engine/local/self-test/self-test.ts";
import type { Check, Finding } from "./doctor.ts";

type Trial = NonNullable<SelfTest["trial"]>;

/** Loads the libraries in a new engine process, runs the trial if there is one, and ends the process. */
type RunTest = (test: SelfTest, signal: AbortSignal) => Promise<Hardware>;

const ON_MAC = process.platform === "darwin";
const GPU_BACKEND = ON_MAC ? "Metal" : "Vulkan";
const UPDATE_DRIVER = ON_MAC ? "Update macOS" : "Update the graphics driver";
const USE_SERVER = "A model behind a server (--provider openai) does not need this.";
const RESTORED = "a restored state gives the same logits";

export function engineChecks({ home, settings }: Configured, selfTest: RunTest): Check[] {
  const unpackAgain = `Delete ${join(home, "native")}, which plank unpacks again`;
  const onCpu = async (trial: Trial | undefined, signal: AbortSignal) =>
    selfTest({ gpuBackend: false, trial }, signal);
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
  return [libraries, decoding, state, ...gpuChecks(settings, selfTest, libraries)];
}

function gpuChecks(settings: Settings, selfTest: RunTest, libraries: Check): Check[] {
  const cpuOnly = settings["engine.backend"] === "cpu" || settings["engine.gpuLayers"] === 0;
  let gpus: Hardware["gpus"] = [];
  const onEachGpu = async (kind: Trial["kind"], passed: string, signal: AbortSignal): Promise<Finding> => {
    if (cpuOnly) {
      return { skipped: "the settings choose the CPU" };
    }
    for (const { name } of gpus) {
      await selfTest({ gpuBackend: true, trial: { kind, gpu: name } }, signal).catch((error) => {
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
      ({ gpus } = await selfTest({ gpuBackend: true }, signal));
      return describeGpus(gpus, settings["engine.backend"], cpuOnly);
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

function describeGpus(gpus: Hardware["gpus"], backend: string, cpuOnly: boolean): Finding {
  const available = gpus.length > 0 ? GPU_BACKEND.toLowerCase() : undefined;
  if (!cpuOnly && backend !== "auto" && backend !== available) {
    throw new Failure(`The settings choose ${backend}, which has no device here. Use --backend auto.`);
  }
  // Every Mac that plank runs on has a GPU, and ggml says nothing when a backend does not load.
  if (gpus.length === 0 && ON_MAC && !cpuOnly) {
    throw new Failure("Metal offers no device, so models would run slowly on the CPU.");
  }
  const named = gpus.map((gpu) => `${gpu.name}: ${gpu.description}, ${formatBytes(gpu.totalBytes)}`);
  return named.join("\n") || { skipped: "no GPU was found, so models run on the CPU" };
}
