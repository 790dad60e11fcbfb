// The one list of models that the first start, `/model` and `plank models` show.
import type { Choice, Person } from "../../../core/person.ts";
import { flatLine, formatBytes } from "../../../core/text.ts";
import { type Offer, fileFits, suggestModels } from "./catalogue.ts";
import { type Installed, installedElsewhere } from "./installed.ts";
import { type MachineFacts, bandwidthOf } from "./machine.ts";
import { listStored } from "./manage.ts";
import { formatReference } from "./reference.ts";
import type { ModelStore } from "./store.ts";

interface Download {
  kind: "Strongest" | "Fastest";
  reference: string;
  figures: string;
}

const SERVER_ADVICE =
  "To use a server, such as llama-server or Ollama: plank --provider openai --base-url localhost:8080";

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
