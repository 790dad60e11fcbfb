// The one list of models that the first start, `/model` and `plank models` show.
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { parseJsonObject } from "../../../core/json.ts";
import type { Choice, Person } from "../../../core/person.ts";
import { flatLine, formatBytes } from "../../../core/text.ts";
import { fileSize, listFolder, textOrEmpty } from "../../../platform/paths.ts";
import { type Offer, fileFits, suggestModels } from "./catalogue.ts";
import { checkChatModel } from "./check.ts";
import { listHubCache } from "./hub-cache.ts";
import { type MachineFacts, bandwidthOf } from "./machine.ts";
import { listStored } from "./manage.ts";
import { listOllama } from "./ollama.ts";
import { formatReference } from "./reference.ts";
import type { ModelStore } from "./store.ts";
import { variantsIn } from "./variants.ts";

const SERVER_ADVICE =
  "To use a server, such as llama-server or Ollama: plank --provider openai --base-url localhost:8080";

interface Download {
  kind: "Strongest" | "Fastest";
  reference: string;
  figures: string;
}

export function listModels(store: ModelStore, machine: MachineFacts): string {
  const installed = installedElsewhere(store);
  const others = installed.flatMap((model) => [
    `  ${model.name}  ${describeInstalled(model, machine)}`,
    `    ${model.reference}`,
  ]);
  const offers = downloads(store, installed, machine).map(
    ({ kind, reference, figures }) => `  ${`${kind}:`.padEnd(10)} ${reference}  ${figures}`,
  );
  const sections = [
    [listStored(store)],
    others.length > 0 ? ["Also on this machine:", ...others] : [],
    [`For this machine (${describeMachine(machine)}):`, ...offers, explainEstimate(machine)],
    ["To use one: plank -m NAME, or /model NAME inside plank.", SERVER_ADVICE],
  ];
  return sections.flatMap((lines) => lines.join("\n") || []).join("\n\n");
}

/** The reference of the model that the person picks. Undefined for a server, or for no answer. */
export function askForModel(
  person: Pick<Person, "choose">,
  store: ModelStore,
  machine: MachineFacts,
): Promise<string | undefined> {
  const installed = installedElsewhere(store);
  const have = (model: Installed) => ({
    value: model.reference,
    label: `${model.name}  ${describeInstalled(model, machine)}`,
  });
  const choices: Choice<string | undefined>[] = [
    ...installed.filter(({ bytes }) => fileFits(bytes, machine)).map(have),
    ...downloads(store, installed, machine)
      .filter(({ reference }) => !installed.some((model) => isSame(model.reference, reference)))
      .map(({ kind, reference, figures }) => ({
        value: reference,
        label: `${kind}: ${reference.replace(/^.*\/|-GGUF/g, "")}  ${figures}`,
      })),
    ...installed.filter(({ bytes }) => !fileFits(bytes, machine)).map(have),
    { value: undefined, label: "None of these: use a server, or a file of your own" },
  ];
  const question = `Which model should plank use? This machine has ${describeMachine(machine)}.`;
  return person.choose(`${question}\n${explainEstimate(machine)}`, choices, { lastIsSafe: true });
}

function downloads(store: ModelStore, installed: Installed[], machine: MachineFacts): Download[] {
  const own = store.list().filter((model) => store.isWhole(model));
  const here = [...own.map(formatReference), ...installed.map(({ reference }) => reference)];
  const describe = (kind: Download["kind"], { model, window, tokensPerSecond }: Offer): Download => {
    const reference = formatReference(model);
    const size = here.some((other) => isSame(other, reference))
      ? "already here"
      : `${formatBytes(model.bytes + model.projectorBytes)} download`;
    const speed = window === undefined ? "may not fit" : `about ${roughly(tokensPerSecond)} tokens/s`;
    return { kind, reference, figures: `${size}, ${speed}` };
  };
  const { strongest, fastest } = suggestModels(machine);
  return [describe("Strongest", strongest), ...(fastest === strongest ? [] : [describe("Fastest", fastest)])];
}

/** The hub ignores case. */
function isSame(left: string, right: string): boolean {
  return left.toLowerCase() === right.toLowerCase();
}

function roughly(speed: number): number {
  return speed < 20 ? Math.max(1, Math.round(speed)) : 5 * Math.round(speed / 5);
}

function describeInstalled(model: Installed, machine: MachineFacts): string {
  const warning = fileFits(model.bytes, machine) ? "" : ", more than this machine can spare";
  return `${formatBytes(model.bytes)}, in ${model.source}${warning}`;
}

/** Memory is sold in binary units. */
function describeMachine({ memoryBytes, gpu }: MachineFacts): string {
  const inUnits = (bytes: number) => `${Math.round(bytes / 2 ** 30)} GB`;
  const memory = `${inUnits(memoryBytes)} of memory`;
  if (gpu === undefined) {
    return `${memory}, no GPU in use`;
  }
  return `${memory}, ${inUnits(gpu.bytes)} ${gpu.unified ? "of it for" : "more in"} its ${flatLine(gpu.name)}`;
}

function explainEstimate(machine: MachineFacts): string {
  const { gpu, known } = bandwidthOf(machine);
  const bandwidth = `${known ? "" : "an assumed "}${gpu / 1e9} GB/s`;
  return `Speeds are estimates, from ${bandwidth} and the bytes read for each token.`;
}

// Finds the chat models that this machine already has. Other programs' folders are only read.

interface Installed {
  /** What `-m` and `/model` take. */
  reference: string;
  name: string;
  bytes: number;
  source: string;
}

type Candidate = { path: string; reference?: string; name?: string; source: string };

/** Largest first. A file whose header plank would refuse is left out, and so is what the store links to. */
function installedElsewhere(store: ModelStore): Installed[] {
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
