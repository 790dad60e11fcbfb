import type { Host } from "../../agent/host.ts";
import { Failure, UsageError } from "../../core/failure.ts";
import { flatLine } from "../../core/text.ts";
import type { SlashCommand } from "../../core/turn.ts";
import { type Entry, countEntries, idOf, inPrompt, linesInContext, newFact, promptLine } from "./entries.ts";
import { calibrateGate } from "./pass/gate.ts";
import { type MemoryStore, describeChange, logPath, readLog } from "./store.ts";

const SHOWN_CHANGES = 50;
const AUTHORS = { user: "you", tool: "the model", pass: "the extraction pass" };

export function memoryCommands(host: Host, store: MemoryStore): SlashCommand[] {
  return [
    {
      name: "remember",
      usage: "[user] TEXT",
      summary: "Save a fact for later sessions",
      run: (argument) => remember(host, store, argument),
    },
    {
      name: "forget",
      usage: "TEXT",
      summary: "Remove the memory entries that contain a text",
      run: (argument) => forget(host, store, argument),
    },
    {
      name: "memory",
      usage: "[list|log|calibrate]",
      summary: "Edit memory, or show its entries or its changes",
      run: (argument, signal) => memory(host, store, argument.toLowerCase(), signal),
    },
  ];
}

async function remember(host: Host, store: MemoryStore, argument: string): Promise<string> {
  const text = argument.replace(/^user(?::?\s+|$)/, "");
  if (text === "") {
    throw new UsageError("Use /remember TEXT for this project, or /remember user TEXT for every project.");
  }
  const scope = text === argument ? "project" : "user";
  const file = store.file(scope);
  const fact = newFact(text, scope);
  if ((await store.edit(file, "user", [{ fact }])).length === 0) {
    return `${file.path} holds that already.`;
  }
  const fits = inPrompt(host, store.load()).some(({ id }) => id === idOf(file.scope, fact.text));
  const effect = fits
    ? "It takes effect in the next session."
    : `It does not fit memory.budgets.${fact.type}, so the model will not see it unless you pin it in /memory.`;
  return `Saved to ${file.path}. ${effect}`;
}

async function forget(host: Host, store: MemoryStore, argument: string): Promise<string> {
  const { person, emit } = host;
  const pattern = argument.replaceAll(/\s+/g, " ").normalize().toLowerCase();
  if (pattern === "") {
    throw new UsageError("Use /forget TEXT, with a part of the entry or its id. /memory list shows them.");
  }
  const found = load(host, store).entries.filter(
    ({ id, text }) => id === pattern || flatLine(text).toLowerCase().includes(pattern),
  );
  if (found.length === 0) {
    throw new Failure(`No memory entry contains "${argument}". /memory list shows them.`);
  }
  emit({ type: "output", text: `${listByFile(store, found, promptLine)}\n` });
  // A script cannot be asked. It named what should go, and the log keeps every line.
  if (person.present && !(await person.confirm(`Remove ${countEntries(found.length)}?`))) {
    return "Nothing was removed.";
  }
  for (const [scope, entries] of Map.groupBy(found, (entry) => entry.scope)) {
    const edits = entries.map(({ id }) => ({ id }));
    await store.edit(store.file(scope), "user", edits);
  }
  return `Removed ${countEntries(found.length)}. /memory log keeps a copy.`;
}

async function memory(host: Host, store: MemoryStore, action: string, signal: AbortSignal): Promise<string> {
  if (action === "" && host.person.present) {
    const { editMemory } = await import("./editor.ts");
    return editMemory(store, host);
  }
  switch (action) {
    case "":
    case "list":
      return list(host, store);
    case "log":
      return showLog(store.home);
    case "calibrate":
      return calibrateGate(host, signal);
    default:
      throw new UsageError("Use /memory, /memory list, /memory log or /memory calibrate.");
  }
}

function list(host: Host, store: MemoryStore): string {
  const loaded = load(host, store);
  const shown = new Set(inPrompt(host, loaded));
  const line = (entry: Entry) =>
    promptLine(entry) + (shown.has(entry) ? "" : " (over budget: not in the prompt)");
  return listByFile(store, loaded.entries, line) || "Memory is empty. /remember TEXT adds an entry.";
}

function load({ warn }: Host, store: MemoryStore): ReturnType<MemoryStore["load"]> {
  const loaded = store.load();
  loaded.problems.forEach(warn);
  return loaded;
}

function listByFile(store: MemoryStore, entries: Entry[], line: (entry: Entry) => string): string {
  return [...Map.groupBy(entries, ({ scope }) => scope)]
    .flatMap(([scope, group]) => [store.file(scope).path, ...linesInContext(group, line)])
    .join("\n");
}

async function showLog(home: string): Promise<string> {
  const records = await readLog(home);
  const lines = records
    .slice(-SHOWN_CHANGES)
    .map(
      (record) =>
        `${record.time.slice(0, 16).replace("T", " ")} UTC, ${AUTHORS[record.by]}, ${record.path}\n${describeChange(record)}`,
    );
  const earlier = records.length > SHOWN_CHANGES ? [`Earlier changes are in ${logPath(home)}.`] : [];
  return [...earlier, ...lines].join("\n") || "Memory has not been changed yet.";
}
