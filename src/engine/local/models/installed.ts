// Finds the chat models that this machine already has. Other programs' folders are only read.
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { parseJsonObject } from "../../../core/json.ts";
import { fileSize, listFolder, textOrEmpty } from "../../../platform/paths.ts";
import { checkChatModel } from "./check.ts";
import { listHubCache } from "./hub-cache.ts";
import { listOllama } from "./ollama.ts";
import { formatReference } from "./reference.ts";
import type { ModelStore } from "./store.ts";
import { variantsIn } from "./variants.ts";

export interface Installed {
  /** What `-m` and `/model` take. */
  reference: string;
  name: string;
  bytes: number;
  source: string;
}

type Candidate = { path: string; reference?: string; name?: string; source: string };

/** Largest first. A file whose header plank would refuse is left out, and so is what the store links to. */
export function installedElsewhere(store: ModelStore): Installed[] {
  const own = store.list().filter((model) => store.isWhole(model));
  const taken = new Set(own.map((model) => formatReference(model).toLowerCase()));
  const candidates: Candidate[] = [
    ...listHubCache().map(({ path, ...model }) => ({
      path,
      reference: formatReference(model),
      source: "the Hugging Face cache",
    })),
    ...modelsUnder(llamaCache(), false).map((path) => ({ path, source: "llama.cpp" })),
    ...modelsUnder(lmStudioModels(), true).map((path) => ({ path, source: "LM Studio" })),
    ...listOllama().map(({ path, name }) => ({ path, name, source: "Ollama" })),
  ];
  const isNew = ({ reference }: Installed) =>
    !taken.has(reference.toLowerCase()) && taken.add(reference.toLowerCase());
  return candidates
    .flatMap(inspect)
    .filter(isNew)
    .sort((left, right) => right.bytes - left.bytes);
}

function inspect({ path, reference = path, name, source }: Candidate): Installed[] {
  try {
    const model = checkChatModel(path);
    const bytes = model.files.reduce((sum, file) => sum + (fileSize(file) ?? 0), 0);
    // A name that cannot be printed as it is could not be typed either.
    const printable = !/\p{C}/u.test(reference + name);
    return printable ? [{ reference, name: name ?? model.name, bytes, source }] : [];
  } catch {
    return [];
  }
}

function modelsUnder(folder: string, recursive: boolean): string[] {
  return variantsIn(listFolder(folder, recursive)).map(({ names: [first = ""] }) => join(folder, first));
}

/** Where llama.cpp kept its downloads, side by side, before it moved to the Hugging Face cache. */
function llamaCache(): string {
  const { LLAMA_CACHE, XDG_CACHE_HOME } = process.env;
  const caches =
    process.platform === "darwin"
      ? join(homedir(), "Library", "Caches")
      : XDG_CACHE_HOME || join(homedir(), ".cache");
  return LLAMA_CACHE || join(caches, "llama.cpp");
}

/** In the order that LM Studio's own command line looks. */
function lmStudioModels(): string {
  const older = join(homedir(), ".cache", "lm-studio");
  const home =
    process.env.LMSTUDIO_HOME ||
    textOrEmpty(join(homedir(), ".lmstudio-home-pointer")).trim() ||
    (existsSync(older) ? older : join(homedir(), ".lmstudio"));
  const chosen = parseJsonObject(textOrEmpty(join(home, "settings.json")))?.downloadsFolder;
  return typeof chosen === "string" && chosen !== "" ? chosen : join(home, "models");
}
