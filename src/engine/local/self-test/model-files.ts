import { formatBytes } from "../../../core/text.ts";
import type { CheckedModel } from "../models/check.ts";
import { checkStored, defaultModel } from "../models/locate.ts";
import { findOnThisMachine } from "../models/obtain.ts";
import { parseReference } from "../models/reference.ts";
import { ModelStore, sizeOf } from "../models/store.ts";

/** The model that an `hf:` reference, or no reference, would load, if that needs no download. */
export async function findDownloaded(
  home: string,
  reference: string | undefined,
  signal: AbortSignal,
): Promise<CheckedModel | undefined> {
  const store = new ModelStore(home);
  const errand = { store, signal, emit: () => {} };
  const found = await (reference === undefined
    ? defaultModel(errand)
    : findOnThisMachine(parseReference(reference), errand));
  return found && checkStored(found, store);
}

export function describeFiles({ path, files }: CheckedModel): string {
  const bytes = files.reduce((sum, file) => sum + (sizeOf(file) ?? 0), 0);
  return `${path} is whole (${formatBytes(bytes)})`;
}
