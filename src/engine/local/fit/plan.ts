// Chooses a window and a placement from what a model needs and what the machine has. No I/O.
import { EXIT, Failure } from "../../../core/failure.ts";
import { formatBytes } from "../../../core/text.ts";

export const LARGEST_DEFAULT_WINDOW = 65_536;
export const SMALLEST_DEFAULT_WINDOW = 4096;
/** Moving layers off the GPU slows every token, so the window shrinks first, but no further than this. */
const COMFORTABLE_WINDOW = 16_384;
/** Requests that are decoded together. Beyond four, each gains little and still takes its memory. */
export const MOST_SEQUENCES = 4;
const WINDOW_STEP = 1024;
/** Left on each GPU for the display and the driver. */
export const GPU_MARGIN_BYTES = 768 * 2 ** 20;
/** The rest is for the system, the user's other programs and the commands that the model runs. */
const USABLE_SHARE = 0.8;

/** In place of an exit status: the load is to be tried again once an engine that nobody uses has ended. */
export const MEMORY_WANTED = -1;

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
  /** The system lets programs fill the memory and squeezes them on demand, so little is ever free. */
  compresses?: boolean;
  gpuFreeBytes: number;
  /** `gpuFreeBytes` takes no account of other processes, as with Metal. */
  gpuIgnoresOthers?: boolean;
  /** The GPU's memory is the machine's own, as on a Mac. */
  unified: boolean;
  /** Other engines. `pid` is an engine's parent, and `users` the planks that share it, if that is a server. */
  holders: { pid: number; bytes: number; users?: number[] }[];
}

export interface Plan {
  window: number;
  /** Every layer fits on the GPU, if there is one. */
  fitsGpu: boolean;
  /** How much of the machine's own memory this takes. */
  bytes: number;
  /** Where it lies, once what the GPU cannot hold has moved off it. */
  placed: Need;
}

export function planMemory(
  name: string,
  need: Measurement,
  machine: Machine,
  requested: number | undefined,
): Plan {
  const capacity = machine.totalBytes * USABLE_SHARE;
  const plans = candidateWindows(need, requested).map((window) => planFor(window, need, machine));
  const fitting = plans.filter(({ bytes }) => bytes <= capacity - heldBytes(machine));
  const assured = machine.compresses ? COMFORTABLE_WINDOW : 0;
  const roomy = fitting.filter(({ bytes, window }) => bytes <= machine.availableBytes || window <= assured);
  const choices = roomy.length > 0 ? roomy : fitting.slice(-1);
  const plan =
    choices.find(({ fitsGpu, window }) => fitsGpu || window <= COMFORTABLE_WINDOW) ?? choices.at(-1);
  if (plan !== undefined) {
    return plan;
  }
  const { bytes, window } = plans.at(-1) ?? planFor(SMALLEST_DEFAULT_WINDOW, need, machine);
  const needs = `${name} needs ${formatBytes(bytes)} with a window of ${window} tokens`;
  if (bytes <= capacity) {
    const pids = machine.holders
      .flatMap(({ pid, users = [pid] }) => users.map((user) => `PID ${user}`))
      .join(", ");
    const advice = "Close that one, or pass --wait.";
    throw new Failure(`GPU not available: held by plank (${pids}), and ${needs}. ${advice}`, EXIT.busy);
  }
  const advice =
    window > SMALLEST_DEFAULT_WINDOW ? "a smaller --ctx or model" : "a smaller model (plank models)";
  throw new Failure(`${needs}, and this machine can spare ${formatBytes(capacity)}. Use ${advice}.`);
}

/** Whether more memory would have made a better plan. */
export function isCramped(
  plan: Plan,
  need: Measurement,
  machine: Machine,
  requested: number | undefined,
): boolean {
  const [largest] = candidateWindows(need, requested);
  return plan.window !== largest || !plan.fitsGpu || plan.bytes > machine.availableBytes;
}

export function withExtra(need: Measurement, extra: Need, times = 1): Measurement {
  const add = ({ hostBytes, gpuBytes }: Need) => ({
    hostBytes: hostBytes + extra.hostBytes * times,
    gpuBytes: gpuBytes + extra.gpuBytes * times,
  });
  return { ...need, smallest: add(need.smallest), largest: add(need.largest) };
}

/**
 * Adds as many sequences as the memory that `plan` leaves has room for, each of which takes `extra`.
 * They never cost a conversation any of its window, nor move a layer off the GPU.
 */
export function withSequences(
  plan: Plan,
  need: Measurement,
  extra: Need,
  machine: Machine,
): Plan & { sequences: number } {
  const room = Math.min(machine.totalBytes * USABLE_SHARE - heldBytes(machine), machine.availableBytes);
  for (let sequences = MOST_SEQUENCES; sequences > 1; sequences--) {
    const larger = planFor(plan.window, withExtra(need, extra, sequences - 1), machine);
    const fits = larger.bytes <= room && (larger.fitsGpu || extra.gpuBytes === 0);
    if (fits || extra.hostBytes + extra.gpuBytes === 0) {
      return { ...larger, sequences };
    }
  }
  return { ...plan, sequences: 1 };
}

/** What to try after memory has run out all the same. Undefined if there is nothing smaller. */
export function smallerWindow(window: number): number | undefined {
  return window > SMALLEST_DEFAULT_WINDOW
    ? Math.max(SMALLEST_DEFAULT_WINDOW, Math.floor(window / 2))
    : undefined;
}

export function isOutOfMemory(cause: string): boolean {
  return /alloc|memory/i.test(cause);
}

function heldBytes({ holders }: Machine): number {
  return holders.reduce((sum, { bytes }) => sum + bytes, 0);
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

export function planFor(window: number, { smallest, largest }: Measurement, machine: Machine): Plan {
  const along = (window - SMALLEST_DEFAULT_WINDOW) / (LARGEST_DEFAULT_WINDOW - SMALLEST_DEFAULT_WINDOW);
  const hostBytes = smallest.hostBytes + (largest.hostBytes - smallest.hostBytes) * along;
  const gpuBytes = smallest.gpuBytes + (largest.gpuBytes - smallest.gpuBytes) * along;
  const gpuFreeBytes = machine.gpuFreeBytes - (machine.gpuIgnoresOthers ? heldBytes(machine) : 0);
  const spilled = Math.max(0, gpuBytes - Math.max(0, gpuFreeBytes - GPU_MARGIN_BYTES));
  return {
    window,
    fitsGpu: spilled === 0,
    bytes: hostBytes + (machine.unified ? gpuBytes : spilled),
    placed: { hostBytes: hostBytes + spilled, gpuBytes: gpuBytes - spilled },
  };
}
