import { statfsSync } from "node:fs";
import { join } from "node:path";
import type { StreamEvent } from "../../../core/events.ts";
import { Failure, describeError, errorCode, orUndefined } from "../../../core/failure.ts";
import { formatBytes } from "../../../core/text.ts";
import { keepAwake } from "../../../platform/awake.ts";
import { waitForLock } from "../../../platform/lock.ts";
import { fileSize } from "../../../platform/paths.ts";
import { checkModel } from "./check.ts";
import { findBlob, findInHubCache } from "./hub-cache.ts";
import { type HubFile, findOnHub } from "./hub.ts";
import { projectorBeside } from "./projector.ts";
import { type HubReference, formatReference } from "./reference.ts";
import type { ModelStore, StoredFile, StoredModel } from "./store.ts";
import { transferFile } from "./transfer.ts";
import { chooseVariant } from "./variants.ts";

export interface FetchContext {
  store: ModelStore;
  signal: AbortSignal;
  emit: (progress: Progress) => void;
}

export type Progress = Extract<StreamEvent, { type: "progress" }>;

const INTERVAL_MS = 200;
/** A connection takes about this long to reach its speed. */
const SETTLING_MS = 2000;

/** The model from the store, else from the Hugging Face cache, else from the hub. Only the last uses the network. */
export async function obtainModel(reference: HubReference, context: FetchContext): Promise<StoredModel> {
  try {
    return (await findOnThisMachine(reference, context)) ?? (await download(reference, context));
  } catch (error) {
    context.signal.throwIfAborted();
    if (error instanceof Failure) {
      throw error;
    }
    const full = errorCode(error) === "ENOSPC" || errorCode(error) === "EDQUOT";
    const cause = full
      ? "the disk is full. Make room, then run the same command to resume"
      : describeError(error);
    throw new Failure(`Cannot save ${formatReference(reference)} in ${context.store.root}: ${cause}.`);
  }
}

export async function findOnThisMachine(
  reference: HubReference,
  context: FetchContext,
): Promise<StoredModel | undefined> {
  const { store } = context;
  const whole = store.list(reference.repository).filter((model) => store.isWhole(model));
  return chooseStored(whole, reference.quant) ?? (await linkFromHubCache(reference, context));
}

export function chooseStored(models: StoredModel[], quant: string | undefined): StoredModel | undefined {
  const variants = models.map((model) => ({
    model,
    quant: model.quant,
    names: model.files.map(({ name }) => name),
  }));
  return chooseVariant(variants, quant)?.model;
}

async function linkFromHubCache(
  reference: HubReference,
  context: FetchContext,
): Promise<StoredModel | undefined> {
  const cached = findInHubCache(reference);
  if (cached === undefined) {
    return undefined;
  }
  const beside = projectorBeside(cached.names[0] ?? "");
  const sourceOf = (name: string) => join(cached.snapshot, name === beside ? (cached.projector ?? "") : name);
  if (orUndefined(() => checkModel(sourceOf(cached.names[0] ?? ""))) === undefined) {
    return undefined;
  }
  const names = cached.projector === undefined ? cached.names : [...cached.names, beside];
  const files = names.map((name) => ({ name, size: fileSize(sourceOf(name)) ?? 0 }));
  const model = describeModel(reference.repository, cached.quant, files);
  await whileClaimed(model, context, async () => {
    for (const file of files.filter((candidate) => !context.store.has(model, candidate))) {
      context.store.link(model, file, sourceOf(file.name));
    }
  });
  return model;
}

async function download(reference: HubReference, context: FetchContext): Promise<StoredModel> {
  using _awake = keepAwake();
  const { store } = context;
  const onWait = (activity: string) => context.emit({ type: "progress", activity });
  onWait(`Looking up ${formatReference(reference)}`);
  const { quant, files: parts, projector } = await findOnHub(reference, { ...context, onWait });
  const beside = projector && { ...projector, name: projectorBeside(parts[0]?.name ?? "") };
  const files = beside === undefined ? parts : [...parts, beside];
  const model = describeModel(reference.repository, quant, files);
  await whileClaimed(model, context, async () => {
    for (const file of files.filter((candidate) => !store.has(model, candidate))) {
      const blob = findBlob(model.repository, file);
      if (blob !== undefined) {
        store.link(model, file, blob);
      }
    }
    checkRoom(model, store);
    await transferMissing(model, files, (file) => (file === beside && projector) || file, context);
  });
  return model;
}

async function transferMissing(
  model: StoredModel,
  files: HubFile[],
  onHub: (file: HubFile) => HubFile,
  { store, signal, emit }: FetchContext,
) {
  const report = meter(totalSize(files), emit);
  for (const file of files.filter((candidate) => !store.has(model, candidate))) {
    const finished = totalSize(files.filter((candidate) => store.has(model, candidate)));
    await transferFile({
      repository: model.repository,
      file: onHub(file),
      partialPath: store.partialOf(model, file),
      path: store.pathOf(model, file),
      signal,
      onWait: (activity) => report(activity, store.bytesPresent(model)),
      report: (stage, length) => report(`${stage} ${formatReference(model)}`, finished + length),
    });
  }
}

export function totalSize(files: StoredFile[]): number {
  return files.reduce((sum, { size }) => sum + size, 0);
}

function checkRoom(model: StoredModel, store: ModelStore): void {
  const needed = totalSize(model.files) - store.bytesPresent(model);
  const { bavail, bsize, blocks } = statfsSync(store.root);
  // Some network file systems report no size at all.
  if (blocks > 0 && needed > bavail * bsize) {
    const shortage = `needs ${formatBytes(needed)} more, and ${store.root} has ${formatBytes(bavail * bsize)} free`;
    throw new Failure(`${formatReference(model)} ${shortage}.`);
  }
}

function describeModel(repository: string, quant: string, [first, ...rest]: StoredFile[]): StoredModel {
  if (first === undefined) {
    throw new Error("A model has at least one file.");
  }
  return { version: 1, repository, quant, added: new Date().toISOString(), files: [first, ...rest] };
}

/** Runs `work` as the only plank that writes this model. A try that brought nothing leaves no trace. */
async function whileClaimed(
  model: StoredModel,
  context: FetchContext,
  work: () => Promise<void>,
): Promise<void> {
  const { store, signal, emit } = context;
  const report = meter(totalSize(model.files), emit);
  using _lock = await waitForLock(store.lockOf(model), signal, () =>
    report(`Waiting for another plank to download ${formatReference(model)}`, store.bytesPresent(model)),
  );
  store.claim(model);
  await work().catch((error: unknown) => {
    if (store.bytesPresent(model) === 0) {
      store.remove(model);
    }
    throw error;
  });
}

/** Turns a stream of byte counts into a few progress events a second, with the time left. */
function meter(total: number, emit: (progress: Progress) => void) {
  let start = { activity: "", done: 0, time: 0 };
  let last = { done: 0, time: 0 };
  return (activity: string, done: number): void => {
    const time = performance.now();
    if (activity !== start.activity || done < last.done) {
      start = { activity, done, time };
    } else if (time - last.time < INTERVAL_MS && (done < total || done === last.done)) {
      return;
    }
    last = { done, time };
    const elapsed = time - start.time;
    const known = elapsed >= SETTLING_MS && done > start.done;
    const secondsLeft = known
      ? Math.ceil(((total - done) / (done - start.done)) * (elapsed / 1000))
      : undefined;
    emit({ type: "progress", kind: "download", activity, done, total, secondsLeft });
  };
}
