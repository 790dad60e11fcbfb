import { z } from "zod";
import type { Host } from "../../../agent/host.ts";
import type { Generation } from "../../../core/engine.ts";
import { type JsonObject, parseJsonObject } from "../../../core/json.ts";
import { isLocal } from "../../../engine/slot.ts";
import {
  type Entry,
  type Scope,
  TYPES,
  idOf,
  inPrompt,
  linesInContext,
  newFact,
  usualScope,
} from "../entries.ts";
import { type Edit, type LogRecord, type MemoryStore, describeChange, readLog } from "../store.ts";
import extractPrompt from "./extract.md" with { type: "text" };
import { type Span, askAbout } from "./span.ts";

const MOST_REPLY_TOKENS = 768;
const MOST_VERDICTS = 10;
const MOST_CHARACTERS = 300;
const MOST_ADDITIONS = 4;
/** An update loses the old text as a deletion does, so both count as removals. */
const MOST_REMOVALS = 2;
const MOST_REMOVALS_A_DAY = 5;
const DAY_MS = 24 * 60 * 60 * 1000;

/** A weak model copies these from its instruction. */
const EXAMPLES = extractPrompt.match(/(?<="text":")[^"]+/g) ?? [];

const COMMON_WORDS = new Set(
  "the and for are was not you has have that this with from use uses user project".split(" "),
);

const text = z.string().max(MOST_CHARACTERS);
const verdict = z.discriminatedUnion("action", [
  z.object({ action: z.literal("add"), type: z.enum(TYPES).default("project"), text }),
  z.object({ action: z.literal("update"), id: z.string(), text }),
  z.object({ action: z.enum(["delete", "used"]), id: z.string() }),
]);

type Verdict = z.infer<typeof verdict>;

interface Decisions {
  edits: (Edit & { scope: Scope })[];
  used: Entry[];
}

/** Runs one pass and applies it. Returns what follows "completed" in its report, or undefined if it was stopped. */
export async function extract(
  host: Host,
  store: MemoryStore,
  span: Span,
  signal: AbortSignal,
): Promise<string | undefined> {
  const shown = inPrompt(host, store.load());
  const question = extractPrompt + describeMemory(shown, host.conversation().prefix().project);
  const local = isLocal(host.engines.engine);
  const schema = verdictSchema(shown, span.text, local);
  const reply = await askAbout(host, span, question, signal, (generation) =>
    host.generate(constrained(generation, schema, local)),
  );
  if (reply.stop === "interrupted") {
    return undefined;
  }
  const verdicts = readVerdicts(reply.text);
  return verdicts === undefined ? ", with no usable answer" : apply(store, verdicts, shown);
}

/** The prefix shows most entries already, and the model need not read those again. */
function describeMemory(entries: Entry[], prefixText: string): string {
  const added = entries.filter(({ id }) => !prefixText.includes(id));
  if (added.length === entries.length) {
    return added.length === 0 ? "Memory is empty." : ["Memory holds:", ...linesInContext(added)].join("\n");
  }
  return ["Memory holds the entries at the start of this conversation.", ...linesInContext(added)].join("\n");
}

function constrained(generation: Generation, schema: JsonObject, local: boolean): Generation {
  const request = { ...generation.request, schema };
  const maxTokens = Math.min(request.sampling.maxTokens ?? Infinity, MOST_REPLY_TOKENS);
  const sampling = { ...request.sampling, temperature: 0, maxTokens };
  // A provider drops its cache of the conversation when the thinking changes.
  return { ...generation, request: local ? { ...request, thinking: "off", sampling } : request };
}

async function apply(store: MemoryStore, verdicts: Verdict[], shown: Entry[]): Promise<string> {
  // Read again, since an entry may have been pinned while the model worked.
  const ids = new Set(shown.map(({ id }) => id));
  const { entries } = store.load();
  const allowed = verdicts.filter((verdict) => !("id" in verdict) || ids.has(verdict.id));
  const { edits, used } = decide(allowed, entries, await readLog(store.home));
  const lines: string[] = [];
  for (const [scope, group] of Map.groupBy(used, (entry) => entry.scope)) {
    const usedIds = group.map(({ id }) => id);
    await store.markUsed(store.file(scope), usedIds);
  }
  for (const [scope, group] of Map.groupBy(edits, (edit) => edit.scope)) {
    lines.push(...(await store.edit(store.file(scope), "pass", group)).map(describeChange));
  }
  return lines.length > 0 ? `:\n${lines.join("\n")}` : "";
}

/**
 * The form of the reply. A `local` grammar is tighter: it bounds lengths, which some providers refuse in a
 * schema, and offers for removal only the entries that the span speaks of, as a weak model picks any id.
 */
function verdictSchema(entries: Entry[], spanText: string, local: boolean): JsonObject {
  const spoken = stemsOf(spanText);
  const removable = entries.filter(
    (entry) => !entry.pinned && !(local && stemsOf(`${entry.id} ${entry.text}`).isDisjointFrom(spoken)),
  );
  const sentence = { type: "string", ...(local && { maxLength: MOST_CHARACTERS }) };
  const about = (action: string, among: Entry[], rest: JsonObject = {}) =>
    among.length > 0
      ? [object({ action: choice([action]), id: choice(among.map(({ id }) => id)), ...rest })]
      : [];
  const anyOf = [
    object({ action: choice(["add"]), type: choice(TYPES), text: sentence }),
    ...about("update", removable, { text: sentence }),
    ...about("delete", removable),
    ...about("used", entries),
  ];
  return object({ verdicts: { type: "array", items: { anyOf }, ...(local && { maxItems: MOST_VERDICTS }) } });
}

function object(properties: JsonObject): JsonObject {
  return { type: "object", properties, required: Object.keys(properties), additionalProperties: false };
}

function choice(names: readonly string[]): JsonObject {
  return { type: "string", enum: names };
}

/** How its longer words start. Scripts that put no spaces between words count by the character. */
function stemsOf(said: string): Set<string> {
  const words = said
    .replaceAll(/^(?:User|Assistant): /gm, "")
    .toLowerCase()
    .match(
      /[\p{sc=Han}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}]|(?:(?![\u0e00-\u0e7f\u3000-\ud7ff])[\p{L}\p{M}\p{N}]){3,}/gu,
    );
  return new Set(words?.filter((word) => !COMMON_WORDS.has(word)).map((word) => word.slice(0, 4)));
}

/** The valid verdicts of a reply, or undefined if it holds no list. Without a grammar, the list may come in a code block. */
function readVerdicts(reply: string): Verdict[] | undefined {
  const list = parseJsonObject(
    `{"list":${reply.slice(reply.indexOf("["), reply.lastIndexOf("]") + 1)}}`,
  )?.list;
  return Array.isArray(list) ? list.flatMap((item) => verdict.safeParse(item).data ?? []) : undefined;
}

/** Keeps the verdicts that a model may be trusted with, however weak it is. `entries` are those that it was shown. */
function decide(verdicts: Verdict[], entries: Entry[], log: LogRecord[]): Decisions {
  const forgotten = new Set(
    log.filter(({ action, by }) => action === "delete" && by !== "pass").map(({ id }) => id),
  );
  const known = forgotten.union(new Set(entries.map(({ id }) => id)));
  const isKnown = (said: string) => known.has(idOf("user", said)) || known.has(idOf("project", said));
  const additions: Decisions["edits"] = [];
  const removals = new Map<string, Decisions["edits"][number]>();
  const used = new Set<Entry>();
  for (const given of verdicts) {
    const entry = "id" in given ? entries.find(({ id }) => id === given.id) : undefined;
    const fact = "text" in given ? factOf(given.text, "type" in given ? given.type : entry?.type) : undefined;
    const isNew = fact !== undefined && !isKnown(fact.text);
    if (given.action === "add" && isNew) {
      additions.push({ scope: usualScope(fact.type), fact });
    } else if (given.action === "used" && entry !== undefined) {
      used.add(entry);
    } else if (entry?.pinned === false && (given.action === "delete" || isNew)) {
      removals.set(entry.id, { scope: entry.scope, id: entry.id, fact });
    }
  }
  const edits = [
    ...additions.slice(0, MOST_ADDITIONS),
    ...[...removals.values()].slice(0, removalsLeft(log)),
  ];
  return { edits, used: [...used] };
}

function factOf(said: string, type: Entry["type"] = "project"): Edit["fact"] {
  try {
    const isExample = EXAMPLES.some((example) => said.toLowerCase().includes(example));
    return /\p{L}/u.test(said) && !isExample ? { ...newFact(said, type), pinned: false } : undefined;
  } catch {
    return undefined;
  }
}

function removalsLeft(log: LogRecord[]): number {
  const recent = log.filter(
    ({ by, action, time }) => by === "pass" && action !== "add" && Date.now() - Date.parse(time) < DAY_MS,
  );
  return Math.max(0, Math.min(MOST_REMOVALS, MOST_REMOVALS_A_DAY - recent.length));
}
