// Which local model to run when no flag, session or setting names one.
import type { Configured } from "../../config/configured.ts";
import { ANSWERED, saveSetting, setSetting } from "../../config/store.ts";
import { Failure, describeError } from "../../core/failure.ts";
import type { Person } from "../../core/person.ts";
import { suggestModels } from "../../engine/local/models/catalogue.ts";
import { defaultModel, defaultStored } from "../../engine/local/models/locate.ts";
import { formatReference } from "../../engine/local/models/reference.ts";
import { ModelStore } from "../../engine/local/models/store.ts";
import { machineFacts, plannedMemory } from "./locate.ts";

const OTHER_WAYS =
  "/model PATH uses a GGUF file that you have, and /model openai:NAME URL a server, such as llama-server or Ollama.";

/** The load follows the opening question at once, and must not ask it again. */
const justDeclined = new WeakSet<Person>();

/** Asks before any feature can, since their questions suppose a model. The download waits for the load. */
export async function askFirst(configured: Configured): Promise<void> {
  const reference = await pick(configured, new AbortController().signal);
  if (reference === undefined) {
    justDeclined.add(configured.person);
  }
}

export async function requireModel(configured: Configured, signal: AbortSignal): Promise<string> {
  const { person, home, settings, emit } = configured;
  if (person.present) {
    const reference = justDeclined.delete(person) ? undefined : await pick(configured, signal);
    if (reference === undefined) {
      throw new Failure(`No model is set. Your next prompt asks again.\n${OTHER_WAYS}`);
    }
    return reference;
  }
  const found = await defaultModel({ store: new ModelStore(home), signal, emit }, plannedMemory(settings));
  if (found !== undefined) {
    return useDefault(configured, formatReference(found));
  }
  const name = formatReference(suggestModels(await machineFacts(configured, signal)).strongest.model);
  throw new Failure(
    `No model is set. Name one with -m, see "plank models" for the choices, or download the strongest for this machine with: plank models pull ${name}`,
  );
}

async function pick(configured: Configured, signal: AbortSignal): Promise<string | undefined> {
  const { person, home, settings } = configured;
  const store = new ModelStore(home);
  const stored = defaultStored(store, plannedMemory(settings));
  if (stored !== undefined) {
    return useDefault(configured, formatReference(stored));
  }
  const { askForModel } = await import("../../engine/local/models/choices.ts");
  const reference = await askForModel(person, store, await machineFacts(configured, signal));
  setSetting(configured, "engine.model", reference, reference === undefined ? undefined : ANSWERED);
  return reference;
}

function useDefault(configured: Configured, reference: string): string {
  setSetting(configured, "engine.model", reference, undefined);
  return reference;
}

/** For a choice that cannot be had. The next prompt asks again. */
export function withdrawChoice(configured: Configured, error: unknown): Failure {
  setSetting(configured, "engine.model", undefined, undefined);
  return new Failure(`${describeError(error)}\nYour next prompt asks again. ${OTHER_WAYS}`);
}

/**
 * Called once the model has loaded, so that one which does not is never the one to start with. An `hf:` model
 * is in the store by now, which makes it the default until it is removed.
 */
export async function saveChoice(configured: Configured): Promise<void> {
  const { settings, emit } = configured;
  setSetting(configured, "engine.model", settings["engine.model"], undefined);
  if (settings["engine.model"]?.startsWith("hf:")) {
    return;
  }
  try {
    const file = await saveSetting(configured, "engine.model", settings["engine.model"]);
    emit({ type: "notice", text: `Saved as engine.model in ${file}.` });
  } catch (error) {
    emit({ type: "notice", level: "warning", text: `${describeError(error)}. It holds for this run only.` });
  }
}
