// What Ollama's own API tells about a model, and its compatible routes do not.
import type { JsonObject } from "../../core/json.ts";
import type { ProfileSampling } from "../../core/profiles.ts";
import { firstPositive, objectOf, textOf } from "./fields.ts";

/** What Ollama's own API uses where a Modelfile is silent. Its OpenAI route would use 1.0 for both. */
const DEFAULT_SAMPLING = { temperature: 0.8, topP: 0.9 };

/** Ollama passes such a model on to its makers' service, with no need to pull it, so it may not be listed. */
export function isCloudName(name: string): boolean {
  return /:([^/:]*-)?cloud$/i.test(name);
}

/** Ollama gives a model's namespace as its owner, as for `hf.co/OWNER/REPO:QUANT`. */
export function isNamespaced(entry: JsonObject): boolean {
  const [, namespace] = /([^/]+)\/[^/]+:[^/]+$/.exec(textOf(entry.id)) ?? [];
  return namespace !== undefined && namespace === entry.owned_by;
}

/**
 * The OpenAI route overrides the Modelfile's temperature and top-p even when a request has neither, so they
 * must be sent. `shown` is the answer of `/api/show`.
 */
export function modelfileSampling(shown: JsonObject): { own: ProfileSampling; usual: ProfileSampling } {
  const parameter = (name: string) => {
    const [, written] = new RegExp(`^${name} +(\\S+)`, "m").exec(textOf(shown.parameters)) ?? [];
    return Number.isFinite(Number(written)) ? Number(written) : undefined;
  };
  const own = {
    temperature: parameter("temperature"),
    topP: parameter("top_p"),
    presencePenalty: parameter("presence_penalty"),
  };
  return { own, usual: textOf(shown.modelfile) === "" || shown.remote_host ? {} : DEFAULT_SAMPLING };
}

/** A cloud model is never loaded here, and runs with the whole window that it was trained for. */
export function cloudWindow(shown: JsonObject): number | undefined {
  const facts = Object.entries(objectOf(shown.model_info));
  return firstPositive(
    ...facts.filter(([key]) => /^[^.]+\.context_length$/.test(key)).map(([, size]) => size),
  );
}
