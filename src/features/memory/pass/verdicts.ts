import { z } from "zod";
import { type JsonObject, parseJsonObject } from "../../../core/json.ts";
import { type Entry, type Scope, TYPES, idOf, newFact, usualScope } from "../entries.ts";
import type { LogRecord } from "../log.ts";
import type { Edit } from "../store.ts";

const MOST_VERDICTS = 10;
const MOST_CHARACTERS = 300;
const MOST_ADDITIONS = 4;
/** An update loses the old text as a deletion does, so both count as removals. */
const MOST_REMOVALS = 2;
const MOST_REMOVALS_A_DAY = 5;
const DAY_MS = 24 * 60 * 60 * 1000;

const text = z.string().max(MOST_CHARACTERS);
const verdict = z.discriminatedUnion("action", [
  z.object({ action: z.literal("add"), type: z.enum(TYPES).default("project"), text }),
  z.object({ action: z.literal("update"), id: z.string(), text }),
  z.object({ action: z.enum(["delete", "used"]), id: z.string() }),
]);

export type Verdict = z.infer<typeof verdict>;

export interface Decisions {
  edits: (Edit & { scope: Scope })[];
  used: Entry[];
}

/** A grammar can hold the model to `bounded` lengths, which some providers refuse in a schema. */
export function verdictSchema(ids: string[], bounded: boolean): JsonObject {
  const object = (properties: JsonObject) => ({
    type: "object",
    properties,
    required: Object.keys(properties),
    additionalProperties: false,
  });
  const choice = (names: readonly string[]) => ({ type: "string", enum: names });
  const sentence = { type: "string", ...(bounded && { maxLength: MOST_CHARACTERS }) };
  const onEntries = [
    object({ action: choice(["update"]), id: choice(ids), text: sentence }),
    object({ action: choice(["delete", "used"]), id: choice(ids) }),
  ];
  const anyOf = [
    object({ action: choice(["add"]), type: choice(TYPES), text: sentence }),
    ...(ids.length > 0 ? onEntries : []),
  ];
  return object({
    verdicts: { type: "array", items: { anyOf }, ...(bounded && { maxItems: MOST_VERDICTS }) },
  });
}

/** The valid verdicts of a reply, or undefined if it holds no list. Without a grammar, the list may come in a code block. */
export function readVerdicts(reply: string): Verdict[] | undefined {
  const list = parseJsonObject(
    `{"list":${reply.slice(reply.indexOf("["), reply.lastIndexOf("]") + 1)}}`,
  )?.list;
  return Array.isArray(list) ? list.flatMap((item) => verdict.safeParse(item).data ?? []) : undefined;
}

/** Keeps the verdicts that a model may be trusted with, however weak it is. `entries` are those that it was shown. */
export function decide(verdicts: Verdict[], entries: Entry[], log: LogRecord[]): Decisions {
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
    return /\p{L}/u.test(said) ? { ...newFact(said, type), pinned: false } : undefined;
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
