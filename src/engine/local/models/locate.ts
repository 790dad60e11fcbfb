import { Failure, describeError } from "../../../core/failure.ts";
import type { Person } from "../../../core/person.ts";
import { formatBytes } from "../../../core/text.ts";
import { suggestModel } from "./catalogue.ts";
import { type CheckedModel, checkChatModel, checkModel, isEmbeddingModel } from "./check.ts";
import { type Errand, findOnThisMachine, obtainModel } from "./obtain.ts";
import { formatReference, parseReference } from "./reference.ts";
import type { ModelStore, StoredModel } from "./store.ts";

const OTHER_WAYS =
  "Your next prompt offers the download again. /model PATH uses a GGUF file that you have, and /model openai:NAME URL a server.";

/** The model that an `hf:` reference names, or with no reference the one to use by default. */
export async function locateHubModel(
  reference: string | undefined,
  person: Pick<Person, "present" | "confirm">,
  errand: Errand,
): Promise<CheckedModel> {
  const model =
    reference === undefined
      ? await defaultModel(person, errand)
      : await obtainModel(parseReference(reference), errand);
  return checkChatModel(errand.store.pathOf(model, model.files[0]));
}

export function checkStored(model: StoredModel, store: ModelStore): CheckedModel {
  return checkModel(store.pathOf(model, model.files[0]));
}

export function anyChatModel(store: ModelStore): StoredModel | undefined {
  return store
    .list()
    .find((model) => store.isWhole(model) && !isEmbeddingModel(store.pathOf(model, model.files[0])));
}

async function defaultModel(
  person: Pick<Person, "present" | "confirm">,
  errand: Errand,
): Promise<StoredModel> {
  const { store } = errand;
  const suggestion = suggestModel();
  const here = (await findOnThisMachine(suggestion, errand)) ?? anyChatModel(store);
  if (here !== undefined) {
    return here;
  }
  const name = formatReference(suggestion);
  const size = formatBytes(suggestion.bytes);
  if (
    person.present &&
    (await person.confirm(
      `No model is set. Download ${name} (${size}, plus any vision projector) for this machine?`,
    ))
  ) {
    return obtainModel(suggestion, errand).catch((error: unknown) => {
      errand.signal.throwIfAborted();
      throw new Failure(`${describeError(error)}\n${OTHER_WAYS}`);
    });
  }
  const naming = person.present ? "/model PATH" : "-m";
  throw new Failure(
    `No model is set. Name one with ${naming}, or download the one for this machine (${size}) with: plank models pull ${name}`,
  );
}
