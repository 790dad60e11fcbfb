// Chooses a window and a placement from what a model needs and what the machine has. No I/O.
import { totalmem } from "node:os";
import { EXIT, Failure } from "../../../core/failure.ts";
import { formatBytes } from "../../../core/text.ts";
import { textOrEmpty } from "../../../platform/paths.ts";

export const LARGEST_DEFAULT_WINDOW = 65_536;
export const SMALLEST_DEFAULT_WINDOW = 4096;
/** Moving layers off the GPU slows every token, so the window shrinks first, but no further than this. */
const COMFORTABLE_WINDOW = 16_384;
const WINDOW_STEP = 1024;
/** Left on each GPU for the display and the driver. */
export const GPU_MARGIN_BYTES = 768 * 2 ** 20;
/** The rest is for the system, the user's other programs and the commands that the model runs. */
const USABLE_SHARE = 0.8;

export interface Need {
  hostBytes: number;
  /** With every layer on the GPU. */
  gpuBytes: number;
}

/** The need at two windows. It grows in a straight line between and beyond them. */
export interface Measurement {
  trainedWindow: number;
  smallest: Need;
  largest: Need;
}

export interface Machine {
  totalBytes: number;
  /** What other programs leave free now. It only ever shrinks the window: they may be swapped out. */
  availableBytes: number;
  gpuFreeBytes: number;
  /** The GPU's memory is the machine's own, as on a Mac. */
  unified: boolean;
  /** Other planks that hold a model. */
  holders: { pid: number; bytes: number }[];
}

export interface Plan {
  window: number;
  /** Every layer fits on the GPU, if there is one. */
  fitsGpu: boolean;
  /** How much of the machine's own memory this takes. */
  bytes: number;
}

export function planMemory(
  name: string,
  need: Measurement,
  machine: Machine,
  requested: number | undefined,
): Plan {
  const held = machine.holders.reduce((sum, { bytes }) => sum + bytes, 0);
  const capacity = machine.totalBytes * USABLE_SHARE;
  const plans = candidateWindows(need, requested).map((window) => planFor(window, need, machine));
  const fitting = plans.filter(({ bytes }) => bytes <= capacity - held);
  const roomy = fitting.filter(({ bytes }) => bytes <= machine.availableBytes);
  const choices = roomy.length > 0 ? roomy : fitting.slice(-1);
  const plan =
    choices.find(({ fitsGpu, window }) => fitsGpu || window <= COMFORTABLE_WINDOW) ?? choices.at(-1);
  if (plan !== undefined) {
    return plan;
  }
  const { bytes, window } = plans.at(-1) ?? planFor(SMALLEST_DEFAULT_WINDOW, need, machine);
  const needs = `${name} needs ${formatBytes(bytes)} with a window of ${window} tokens`;
  if (bytes <= capacity) {
    const pids = machine.holders.map(({ pid }) => `PID ${pid}`).join(", ");
    const advice = "Close that one, or pass --wait.";
    throw new Failure(`GPU not available: held by plank (${pids}), and ${needs}. ${advice}`, EXIT.busy);
  }
  const advice =
    window > SMALLEST_DEFAULT_WINDOW ? "a smaller --ctx or model" : "a smaller model (plank models)";
  throw new Failure(`${needs}, and this machine can spare ${formatBytes(capacity)}. Use ${advice}.`);
}

/** Largest first. */
function candidateWindows({ trainedWindow }: Measurement, requested: number | undefined): number[] {
  if (requested !== undefined) {
    return [requested];
  }
  const windows = [Math.min(LARGEST_DEFAULT_WINDOW, trainedWindow || LARGEST_DEFAULT_WINDOW)];
  for (let window = LARGEST_DEFAULT_WINDOW; window >= SMALLEST_DEFAULT_WINDOW; window -= WINDOW_STEP) {
    if (window < (windows[0] ?? 0)) {
      windows.push(window);
    }
  }
  return windows;
}

function planFor(window: number, { smallest, largest }: Measurement, machine: Machine): Plan {
  const along = (window - SMALLEST_DEFAULT_WINDOW) / (LARGEST_DEFAULT_WINDOW - SMALLEST_DEFAULT_WINDOW);
  const hostBytes = smallest.hostBytes + (largest.hostBytes - smallest.hostBytes) * along;
  const gpuBytes = smallest.gpuBytes + (largest.gpuBytes - smallest.gpuBytes) * along;
  const spilled = Math.max(0, gpuBytes - Math.max(0, machine.gpuFreeBytes - GPU_MARGIN_BYTES));
  return { window, fitsGpu: spilled === 0, bytes: hostBytes + (machine.unified ? gpuBytes : spilled) };
}

/** The machine's memory, or a container's share of it, and how much of that is not in use. */
export function hostMemory(): { totalBytes: number; availableBytes: number } {
  const totalBytes = Math.min(totalmem(), readNumber("/sys/fs/cgroup/memory.max", /^(\d+)/));
  // macOS has no such figure: it counts its file cache as used, and compresses the rest on demand.
  return { totalBytes, availableBytes: readNumber("/proc/meminfo", /^MemAvailable:\s*(\d+)/m) * 1024 };
}

function readNumber(path: string, pattern: RegExp): number {
  return Number(pattern.exec(textOrEmpty(path))?.[1] ?? Infinity);
}
