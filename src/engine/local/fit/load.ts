import { mkdirSync, readFileSync, readdirSync, writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { basename, join } from "node:path";
import { Failure, describeError, orUndefined } from "../../../core/failure.ts";
import { parseJsonObject } from "../../../core/json.ts";
import { type Lock, tryLock, waitForLockSync } from "../../../platform/lock.ts";
import { LONGEST_DRAFT, MODEL_DRAFT_LENGTH } from "../decode/speculator.ts";
import type { Gpu, Library } from "../native/library.ts";
import { type LoadOptions, Model } from "../native/model.ts";
import type { EngineOptions } from "../protocol.ts";
import { planWithProjector } from "../vision/projector.ts";
import { type HostMemory, hostMemory } from "./host-memory.ts";
import { digest, modelIdentity, usesLongRope } from "./identity.ts";
import { type Measured, measure, readsFile } from "./measure.ts";
import {
  GPU_MARGIN_BYTES,
  MEMORY_WANTED,
  type Machine,
  type Measurement,
  type Need,
  type Plan,
  SMALLEST_DEFAULT_WINDOW,
  isCramped,
  isOutOfMemory,
  planFor,
  planMemory,
  smallerWindow,
  withExtra,
  withSequences,
} from "./plan.ts";

export interface Placed {
  model: Model;
  window: number;
  onGpu: boolean;
  whollyOnGpu: boolean;
  /** Such as "CPU (8 threads)". */
  place: string;
  /** Names everything that a saved state depends on. */
  stateKey: string;
  /** Memory that checkpoints may take. */
  spareBytes: number;
  claim: Lock;
  /** Memory is set aside for the vision projector. */
  projectorFits: boolean;
  /** What the plan expects the load to take, without the projector. */
  planned: Need;
  /** The machine's memory before the load. */
  machine: HostMemory;
}

/** ggml's name for the backend. */
const METAL = "MTL";

/** Checkpoints of a large sliding-window model are hundreds of megabytes each. */
const CHECKPOINT_SHARE = 1 / 24;

/** Loads the model on the best devices, with the largest window that fits. */
export function placeModel(library: Library, options: EngineOptions, warn: (text: string) => void): Placed {
  const gpus = chooseGpus(library.hardware.gpus, options);
  const base = loadOptions(library, options, gpus);
  try {
    return place(library, options, gpus, base, warn);
  } catch (error) {
    // Some files announce a prediction head whose weights were left out, or that llama.cpp cannot run.
    if (!base.mtp || !(error instanceof LoadFailure)) {
      throw error;
    }
    return place(library, options, gpus, { ...base, mtp: false }, warn);
  }
}

class LoadFailure extends Failure {}

function place(
  library: Library,
  options: EngineOptions,
  gpus: Gpu[],
  base: LoadOptions,
  warn: (text: string) => void,
) {
  // Before the load, or a file replaced during it would lend its name to the old weights' states.
  const identities = [options.model, options.draftModel].map((files) => files && modelIdentity(files));
  const need = measureAll(library, base, options);
  const { memoryBytes } = options;
  const host =
    memoryBytes === undefined ? hostMemory() : { totalBytes: memoryBytes, availableBytes: memoryBytes };
  const { machine, ...plan } = claimMemory(options, (holders) => {
    const shared = describeMachine(host, gpus, holders);
    return { ...planBesideIdle(need, shared, options), machine: shared };
  });
  const partlyOnCpu = need.split || !plan.fitsGpu;
  const fitMargin = plan.fitsGpu || options.gpuLayers !== undefined ? undefined : GPU_MARGIN_BYTES;
  const { model, window } = loadSteppingDown(
    library,
    {
      ...base,
      window: plan.window,
      sequences: plan.sequences,
      fitMargin,
      readsFile: readsFile(need, partlyOnCpu),
    },
    options,
    plan,
  );
  if (window > need.trainedWindow && need.trainedWindow > 0) {
    warn(`${options.model.name} was trained on ${need.trainedWindow} tokens, and may ramble beyond them.`);
  }
  const { kvType, flashAttention, devices } = base;
  const whollyOnGpu = gpus.length > 0 && !partlyOnCpu;
  return {
    model,
    window,
    onGpu: gpus.length > 0,
    whollyOnGpu,
    place: describePlace(gpus, base.threads, whollyOnGpu),
    stateKey: digest(
      identities,
      basename(options.libraries),
      kvType,
      flashAttention,
      devices,
      model.facts.drafts,
      usesLongRope(model.facts),
    ),
    spareBytes: machine.totalBytes * CHECKPOINT_SHARE,
    claim: plan,
    projectorFits: plan.projectorFits,
    planned: planFor(window, withExtra(need, need.sequence, model.facts.sequences - 1), machine).placed,
    machine,
  };
}

/** An engine that nobody uses stays loaded only if that costs this model nothing. */
function planBesideIdle(need: Measured, machine: Machine, { model, window, draftModel }: EngineOptions) {
  const decide = (total: Measurement) => {
    const alone = planMemory(model.name, total, machine, window);
    // A separate draft model's states cannot be copied without the whole window's.
    return draftModel ? { ...alone, sequences: 1 } : withSequences(alone, total, need.sequence, machine);
  };
  const plan = () => planWithProjector(need, decide);
  if (!machine.holders.some(({ users }) => users?.length === 0)) {
    return plan();
  }
  const made = orUndefined(plan);
  if (!made?.projectorFits || isCramped(made, need, machine, window)) {
    throw new Failure("An idle engine holds the memory.", MEMORY_WANTED);
  }
  return made;
}

export function chooseGpus(
  all: Gpu[],
  { backend, gpuLayers }: Pick<EngineOptions, "backend" | "gpuLayers">,
): Gpu[] {
  if (backend === "cpu" || gpuLayers === 0) {
    return [];
  }
  const pattern = { auto: /./, metal: /^(metal|mtl)/i, vulkan: /^vulkan/i }[backend];
  const matching = all.filter((gpu) => pattern.test(gpu.backend));
  if (matching.length === 0 && backend !== "auto") {
    throw new Failure(`There is no ${backend} device on this machine. Use --backend auto or cpu.`);
  }
  const discrete = matching.filter((gpu) => !gpu.integrated);
  return discrete.length > 0 ? discrete : matching.slice(0, 1);
}

function loadOptions(library: Library, options: EngineOptions, gpus: Gpu[]): LoadOptions {
  const { model, draftModel, gpuLayers, cpuMoe, batch, kvType, flashAttention, speculate } = options;
  const mtp = speculate && draftModel === undefined;
  return {
    path: model.path,
    devices: gpus.map(({ name }) => name),
    gpuLayers,
    cpuMoe,
    window: SMALLEST_DEFAULT_WINDOW,
    batch,
    mostOutputs: LONGEST_DRAFT + 1,
    // A container may be allowed fewer cores than the machine has, and threads that wait for one another spin.
    threads: options.threads ?? Math.max(1, Math.min(library.hardware.cores, availableParallelism())),
    flashAttention,
    kvType,
    mtp,
    draftPath: draftModel?.path,
    modelDraftLength: MODEL_DRAFT_LENGTH,
  };
}

function measureAll(library: Library, model: LoadOptions, options: EngineOptions): Measured {
  const { libraries, home } = options;
  const files = [options.model, options.draftModel, options.projector];
  const identity = digest(
    files.map((each) => each && modelIdentity(each)),
    basename(libraries),
  );
  const projector = options.projector && { ...options.projector, libraries, onGpu: model.devices.length > 0 };
  try {
    return measure(library, { model, projector, identity }, home);
  } catch (error) {
    throw cannotLoad(options, error);
  }
}

export function describeMachine(host: HostMemory, gpus: Gpu[], holders: Machine["holders"]): Machine {
  return {
    ...host,
    holders,
    gpuIgnoresOthers: gpus.some(({ backend }) => backend === METAL),
    gpuFreeBytes: gpus.reduce((sum, { freeBytes }) => sum + freeBytes, 0),
    unified: sharesMemory(gpus),
  };
}

export function sharesMemory(gpus: Gpu[]): boolean {
  return gpus.every(({ integrated, backend }) => integrated || backend === METAL);
}

/** An estimate can be wrong, or memory can go in the meantime. The extra sequences go first, and a chosen window is kept. */
function loadSteppingDown(library: Library, first: LoadOptions, options: EngineOptions, claim: Lock) {
  for (let { window, sequences } = first; ;) {
    try {
      return { model: new Model(library, { ...first, window, sequences }), window };
    } catch (error) {
      if (isOutOfMemory(describeError(error)) && sequences !== 1) {
        sequences = 1;
        continue;
      }
      const smaller = smallerWindow(window);
      if (!isOutOfMemory(describeError(error)) || options.window !== undefined || smaller === undefined) {
        claim.release();
        throw cannotLoad(options, error);
      }
      window = smaller;
    }
  }
}

function cannotLoad({ model, draftModel = model }: EngineOptions, error: unknown): Failure {
  const text = describeError(error);
  const { path } = text.startsWith("failed to load draft model") ? draftModel : model;
  const reason = text.replace(/^(failed to load (draft )?model: )?(\w+: )?(error loading model: )?/, "");
  return new LoadFailure(`Cannot load ${path}: ${reason}`);
}

function describePlace(gpus: Gpu[], threads: number, whole: boolean): string {
  const cpu = `CPU (${threads} thread${threads === 1 ? "" : "s"})`;
  const named = gpus.map(
    ({ backend, description }) => `${backend === METAL ? "Metal" : backend} (${description})`,
  );
  return [...named, ...(whole ? [] : [cpu])].join(" and ");
}

/**
 * Planks that share a home tell each other how much memory they hold, in files that their engines keep locked.
 * This plans beside the other holders and records the result, as one step that no other can come between.
 * The claim lasts until it is released or this process ends.
 */
function claimMemory<Made extends Plan>(
  { home, neighbours = [] }: EngineOptions,
  decide: (holders: Machine["holders"]) => Made,
): Made & Lock {
  const folder = join(home, "engines");
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  using _turn = waitForLockSync(join(folder, "planning.lock"));
  const usersOf = (server: number) => neighbours.find(({ pid }) => pid === server)?.users;
  const plan = decide(listHolders(folder).map((holder) => ({ ...holder, users: usersOf(holder.pid) })));
  return { ...plan, ...takeSlot(folder, plan.bytes) };
}

function listHolders(folder: string): Machine["holders"] {
  const slots = readdirSync(folder).filter((name) => /^slot-\d+\.lock$/.test(name));
  return slots.flatMap((name) => {
    const lock = tryLock(join(folder, name));
    lock?.release();
    const claim = lock ? undefined : parseJsonObject(readFileSync(join(folder, name), "utf8"));
    return claim ? [{ pid: Number(claim.pid), bytes: Number(claim.bytes) }] : [];
  });
}

/** Slots are used again, so their files never pile up. */
function takeSlot(folder: string, bytes: number): Lock {
  for (let slot = 0; ; slot++) {
    const path = join(folder, `slot-${slot}.lock`);
    const lock = tryLock(path);
    if (lock !== undefined) {
      record(path, bytes);
      return lock;
    }
  }
}

function record(path: string, bytes: number): void {
  try {
    // The parent is a shared engine's server, or else the plank that the user knows.
    writeFileSync(path, JSON.stringify({ pid: process.ppid, bytes }));
  } catch {
    // On a full disk the model still loads, unknown to other planks.
  }
}
