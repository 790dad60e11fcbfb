import { Failure, UsageError } from "../../core/failure.ts";
import { type JsonObject, parseJsonObject } from "../../core/json.ts";
import { type Profile, recogniseProfile } from "../../core/profiles.ts";
import { listSome, nearestWord } from "../../core/text.ts";
import { firstPositive, objectOf, objectsOf, textOf } from "./fields.ts";
import { cloudWindow, isCloudName, isNamespaced, modelfileSampling } from "./ollama.ts";
import { ServerError, unreadable } from "./server-error.ts";
import type { Server } from "./server.ts";

/** A server that is slow to describe itself is asked to generate anyway. */
const PATIENCE_SECONDS = 10;
const MOST_NAMES_SHOWN = 8;

export interface ServedModel {
  name: string;
  /** The window that one request gets, if the server tells. */
  contextWindow: number | undefined;
  /** How many requests it works on at once, if that is known. */
  slots: number | undefined;
  /** The server's own description of the model. */
  entry: JsonObject;
  software: "llama.cpp" | "ollama" | "vllm" | "sglang" | "lmstudio" | "mlx" | "other";
  profile: Profile | undefined;
  /** Sampling that the server would not apply unasked: the model's `own`, and the `usual` for what nothing sets. */
  sampling?: ReturnType<typeof modelfileSampling>;
  /** What the server lists instead, when it does not list this model. */
  unlisted: string | undefined;
}

/** Finds the model and the window that it is really served with. Usually this takes one request. */
export async function discover(
  server: Server,
  wanted: string | undefined,
  signal: AbortSignal,
): Promise<ServedModel> {
  if (server.official && !server.hasKey && !server.hasHeaders) {
    throw new Failure(`Set ${server.keyVariable}, or give the address of your own server with --base-url.`);
  }
  const entries = await listModels(server, signal).catch((error: unknown) => {
    if (wanted !== undefined && error instanceof ServerError && mayStillGenerate(error, server)) {
      return [];
    }
    throw error;
  });
  const names = entries.map((entry) => textOf(entry.id));
  const name = wanted ?? onlyModel(names, server);
  const own = entries.find((entry) => answersTo(entry, name)) ?? (await resolveAlias(server, name, signal));
  const shown = await askOllama(server, name, own ?? entries[0], signal);
  const software = "details" in shown ? "ollama" : softwareOf(own ?? entries[0]);
  const isCloud = isCloudName(name) && (software === "ollama" || entries.some(isNamespaced));
  const unlisted = own === undefined && names.length > 0 && !isCloud ? listing(names, name) : undefined;
  if (unlisted !== undefined && (server.official || software === "vllm" || software === "ollama")) {
    throw new Failure(`${server.baseUrl} has no model named "${name}". ${unlisted}`);
  }
  // A server with one model, llama-server for one, answers to any name.
  const entry = own ?? (entries.length === 1 && !isCloud ? objectOf(entries[0]) : {});
  const contextWindow =
    firstPositive(entry.max_model_len, objectOf(entry.meta).n_ctx, entry.max_input_tokens) ??
    (isCloud ? cloudWindow(shown) : undefined) ??
    (server.official ? undefined : await loadedWindow(server, name, signal)) ??
    firstPositive(entry.context_length, entry.context_window, entry.max_context_length);
  const props =
    software === "llama.cpp" ? await probe(server, `${server.rootUrl}/${propsPath(name)}`, signal) : {};
  // Ollama does not tell, and unless told otherwise it takes one request at a time.
  const slots = software === "ollama" && !isCloud ? 1 : firstPositive(props.total_slots);
  const profile = server.official ? undefined : profileOfServed(name, entry, props);
  const sampling = software === "ollama" ? modelfileSampling(shown) : undefined;
  return { name, contextWindow, slots, entry, software, profile, sampling, unlisted };
}

/** Ollama's description of the model. A server whose `entry` shows it to be another is not asked. */
async function askOllama(
  server: Server,
  name: string,
  entry: JsonObject | undefined,
  signal: AbortSignal,
): Promise<JsonObject> {
  const mayBe =
    entry === undefined ? isCloudName(name) : softwareOf(entry) === "ollama" || isNamespaced(entry);
  const init = {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ model: name }),
  };
  return mayBe ? probe(server, `${server.rootUrl}/api/show`, signal, init) : {};
}

export async function isListed(server: Server, name: string, signal: AbortSignal): Promise<boolean> {
  const entries = await listModels(server, signal).catch(() => []);
  return (
    entries.some((entry) => answersTo(entry, name)) ||
    (await resolveAlias(server, name, signal)) !== undefined
  );
}

/** A model may be served under an alias. vLLM, OpenRouter and llama-server also tell where it came from. */
function profileOfServed(name: string, entry: JsonObject, props: JsonObject): Profile | undefined {
  const names = [entry.root, entry.hugging_face_id, entry.id, props.model_path, name].map(textOf);
  // The last part of a path says most, but a model in a hub's cache is named only by a folder.
  const lastParts = names.map((each) => each.slice(each.lastIndexOf("/") + 1));
  return recogniseProfile({ names: [...lastParts, ...names], template: textOf(props.chat_template) });
}

function propsPath(name: string): string {
  return `props?autoload=false&model=${encodeURIComponent(name)}`;
}

/** Not every server lists its models, and not every key may ask. */
function mayStillGenerate({ message, details }: ServerError, server: Server): boolean {
  const wrongKey = server.official && details.status === 401 && !/scope|permission/i.test(message);
  return details.kind !== "unreachable" && !wrongKey;
}

async function listModels(server: Server, signal: AbortSignal): Promise<JsonObject[]> {
  const list = async (baseUrl: string) => {
    const url = `${baseUrl}/models`;
    const text = await get(server, url + (server.provider === "anthropic" ? "?limit=1000" : ""), signal);
    const models = parseJsonObject(text);
    if (models === undefined || !("data" in models)) {
      throw unreadable(text, url);
    }
    server.settle(baseUrl);
    return objectsOf(models.data);
  };
  return list(server.baseUrl).catch((error: unknown) => {
    const other = server.otherBaseUrl;
    const misdirected =
      error instanceof ServerError && (error.details.kind === "unreadable" || error.details.status === 404);
    return misdirected && other !== undefined
      ? list(other).catch(() => Promise.reject(error))
      : Promise.reject(error);
  });
}

function onlyModel(names: string[], server: Server): string {
  const [first, ...others] = names.filter((name) => !/embed|rerank/i.test(name));
  if (first === undefined) {
    throw new Failure(`${server.baseUrl} lists no model. Load one there, or name one with --model.`);
  }
  if (others.length > 0) {
    throw new UsageError(`Choose a model at ${server.baseUrl} with --model. ${listing([first, ...others])}`);
  }
  return first;
}

function listing(names: string[], mistyped?: string): string {
  const nearest = mistyped === undefined ? undefined : nearestWord(mistyped, names);
  const ranked = [...new Set([nearest ?? [], names].flat())];
  return `It lists ${listSome(ranked, MOST_NAMES_SHOWN)}.`;
}

/** Ollama ignores case, and takes a name with no tag to mean `:latest`. */
function answersTo(entry: JsonObject, name: string): boolean {
  const names = [entry.id, entry.name, entry.key, entry.aliases]
    .flat()
    .map((each) => textOf(each).toLowerCase());
  return names.includes(name.toLowerCase()) || names.includes(`${name.toLowerCase()}:latest`);
}

/** The providers' own lists leave out aliases. */
async function resolveAlias(
  server: Server,
  name: string,
  signal: AbortSignal,
): Promise<JsonObject | undefined> {
  const url = `${server.baseUrl}/models/${encodeURIComponent(name)}`;
  const entry = server.official ? await probe(server, url, signal) : {};
  return entry.id === undefined ? undefined : entry;
}

function softwareOf(entry: JsonObject | undefined): ServedModel["software"] {
  const owners: Record<string, ServedModel["software"]> = {
    llamacpp: "llama.cpp",
    vllm: "vllm",
    library: "ollama",
    sglang: "sglang",
    organization_owner: "lmstudio",
  };
  // mlx_lm.server names no owner, and lists nothing but these.
  const isMlx =
    Object.keys(entry ?? {})
      .sort()
      .join() === "created,id,object";
  return owners[textOf(entry?.owned_by)] ?? (isMlx ? "mlx" : "other");
}

/** Asks llama-server, Ollama and LM Studio in their own ways. What the model was trained for is no guide. */
async function loadedWindow(server: Server, name: string, signal: AbortSignal): Promise<number | undefined> {
  const paths = [propsPath(name), "api/ps", "api/v1/models", "api/v0/models"];
  const [llama, ollama, studio, oldStudio] = await Promise.all(
    paths.map((path) => probe(server, `${server.rootUrl}/${path}`, signal)),
  );
  const find = (entries: unknown) => objectsOf(entries).find((entry) => answersTo(entry, name));
  const [instance] = objectsOf(find(studio?.models)?.loaded_instances);
  return firstPositive(
    objectOf(llama?.default_generation_settings).n_ctx,
    find(ollama?.models)?.context_length,
    objectOf(instance?.config).context_length,
    find(oldStudio?.data)?.loaded_context_length,
  );
}

async function probe(
  server: Server,
  url: string,
  signal: AbortSignal,
  init?: RequestInit,
): Promise<JsonObject> {
  const text = await get(server, url, signal, init).catch(() => "");
  signal.throwIfAborted();
  return parseJsonObject(text) ?? {};
}

function get(server: Server, url: string, signal: AbortSignal, init?: RequestInit): Promise<string> {
  return server.text(url, Math.min(PATIENCE_SECONDS, server.timeoutSeconds), signal, init);
}
