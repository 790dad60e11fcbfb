import { Failure, UsageError } from "../../../core/failure.ts";
import { formatBytes } from "../../../core/text.ts";
import { lockHolder, tryLock } from "../../../platform/lock.ts";
import { chooseStored, totalSize } from "./obtain.ts";
import { type HubReference, formatReference } from "./reference.ts";
import type { ModelStore, StoredModel } from "./store.ts";

export function listStored(store: ModelStore): string {
  const models = store.list();
  if (models.length === 0) {
    return 'No models are downloaded. "plank models pull" gets the strongest for this machine.';
  }
  const width = Math.max(...models.map((model) => formatReference(model).length));
  const row = (model: StoredModel) => {
    const size = formatBytes(totalSize(model.files)).padStart(8);
    return `${formatReference(model).padEnd(width)}  ${size}  ${describeState(model, store)}`.trimEnd();
  };
  return models.map(row).join("\n");
}

function describeState(model: StoredModel, store: ModelStore): string {
  if (!store.isWhole(model)) {
    return `unfinished, ${Math.floor((100 * store.bytesPresent(model)) / totalSize(model.files))}%`;
  }
  return isBorrowed(model, store) ? "in the Hugging Face cache" : "";
}

function isBorrowed(model: StoredModel, store: ModelStore): boolean {
  return model.files.some((file) => store.isLinked(model, file));
}

/** Returns what to tell the user. */
export function removeModel(reference: HubReference, store: ModelStore): string {
  const model = modelToRemove(reference, store);
  const name = formatReference(model);
  using lock = tryLock(store.lockOf(model));
  if (lock === undefined) {
    const holder = lockHolder(store.lockOf(model)) ?? "unknown";
    throw new Failure(`Another plank (process ${holder}) is downloading ${name}. Stop it first.`);
  }
  const outcome = isBorrowed(model, store) ? "What the Hugging Face cache holds of it stays there." : "";
  store.remove(model);
  return `Removed ${name}. ${outcome}`.trimEnd();
}

/** It never guesses between two: the wrong one takes an hour to get back. */
function modelToRemove(reference: HubReference, store: ModelStore): StoredModel {
  const models = store.list(reference.repository);
  if (reference.quant === undefined && models.length > 1) {
    throw new UsageError(`Say which to remove: ${models.map(formatReference).join(", ")}.`);
  }
  const model = chooseStored(models, reference.quant);
  if (model === undefined) {
    throw new Failure(`${formatReference(reference)} is not downloaded. See "plank models list".`);
  }
  return model;
}
