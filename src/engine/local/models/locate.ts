import { formatBytes } from "../../../core/text.ts";
import { fileSize } from "../../../platform/paths.ts";
import { totalMemory } from "../fit/host-memory.ts";
import { CATALOGUE, suits } from "./catalogue.ts";
import { type CheckedModel, checkChatModel, checkModel, isEmbeddingModel } from "./check.ts";
import { type FetchContext, chooseStored, findOnThisMachine, obtainModel } from "./obtain.ts";
import { parseReference } from "./reference.ts";
import { ModelStore, type StoredModel } from "./store.ts";

/** The model that an `hf:` reference names, downloaded if need be. */
export async function locateHubModel(reference: string, context: FetchContext): Promise<CheckedModel> {
  const model = await obtainModel(parseReference(reference), context);
  return checkChatModel(context.store.pathOf(model, model.files[0]));
}

export function checkStored(model: StoredModel, store: ModelStore): CheckedModel {
  return checkModel(store.pathOf(model, model.files[0]));
}

/**
 * With no model set: the strongest suggested one that the store has, and otherwise its newest download. This runs
 * at every start, so it goes by the machine's own memory and does not wait to ask the GPU.
 */
export function defaultStored(store: ModelStore, memoryBytes?: number): StoredModel | undefined {
  const whole = store
    .list()
    .filter((model) => store.isWhole(model) && !isEmbeddingModel(store.pathOf(model, model.files[0])));
  const stored = fitting(memoryBytes).map(({ repository, quant }) =>
    chooseStored(
      whole.filter((model) => model.repository.toLowerCase() === repository.toLowerCase()),
      quant,
    ),
  );
  return stored.find(Boolean) ?? whole[0];
}

/** For when there is nobody to ask: failing the store, a suggested model in the Hugging Face cache. */
export async function defaultModel(
  context: FetchContext,
  memoryBytes?: number,
): Promise<StoredModel | undefined> {
  let found = defaultStored(context.store, memoryBytes);
  for (const model of fitting(memoryBytes)) {
    found ??= await findOnThisMachine(model, context);
  }
  return found;
}

/** Strongest first. What is here already need not be worth a download, so `leastGpuBytes` is waived. */
function fitting(memoryBytes = totalMemory()) {
  return CATALOGUE.filter((model) => suits({ ...model, leastGpuBytes: 0 }, { memoryBytes })).toReversed();
}

/** The model that an `hf:` reference, or no reference, would load, if that needs no download. */
export async function findDownloaded(
  home: string,
  reference: string | undefined,
  signal: AbortSignal,
): Promise<CheckedModel | undefined> {
  const store = new ModelStore(home);
  const context = { store, signal, emit: () => {} };
  const found = await (reference === undefined
    ? defaultModel(context)
    : findOnThisMachine(parseReference(reference), context));
  return found && checkStored(found, store);
}

export function describeFiles({ path, files }: CheckedModel): string {
  const bytes = files.reduce((sum, file) => sum + (fileSize(file) ?? 0), 0);
  return `${path} is whole (${formatBytes(bytes)})`;
}
