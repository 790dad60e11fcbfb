import type { Host } from "../../agent/host.ts";
import { plural } from "../../core/text.ts";
import { type Entry, type EntryType, TYPES, describeFact } from "./entries.ts";
import type { Counters } from "./files.ts";

type Budgets = Record<EntryType, number>;

/** An eighth of the window, at three bytes a token. */
const BYTES_PER_WINDOW_TOKEN = 3 / 8;

/** The setting comes first: it is known before the model opens, so every session gets the same text. */
export function windowOf({ settings, engines }: Host): number | undefined {
  return settings["engine.ctx"] ?? engines.info?.contextWindow;
}

function budgetsOf(host: Host): Budgets {
  const asSet = TYPES.map((type) => [type, host.settings[`memory.budgets.${type}`]]);
  return scaleBudgets(Object.fromEntries(asSet) as Budgets, windowOf(host));
}

/** The entries that the prompt has room for. */
export function inPrompt(host: Host, { entries, counters }: { entries: Entry[]; counters: Counters }): Entry[] {
return withinBudgets(entries, counters, budgetsOf(host));
}

export function scaleBudgets(budgets: Budgets, window: number | undefined): Budgets {
  const total = TYPES.reduce((sum, type) => sum + budgets[type], 0);
  const share = Math.min(1, ((window ?? Infinity) * BYTES_PER_WINDOW_TOKEN) / total);
  return Object.fromEntries(TYPES.map((type) => [type, Math.floor(budgets[type] * share)])) as Budgets;
}

/** The entries that fit, in the order given: the prompt's cache survives only while that order does. */
export function withinBudgets(entries: Entry[], counters: Counters, budgets: Budgets): Entry[] {
  const room = { ...budgets };
  const kept = new Set<Entry>();
  for (const entry of byWorth(entries, counters)) {
    const size = Buffer.byteLength(promptLine(entry)) + 1;
    // One entry that could never fit must not push out all the others.
    if (entry.pinned || size <= budgets[entry.type]) {
      room[entry.type] -= size;
      if (entry.pinned || room[entry.type] >= 0) {
        kept.add(entry);
      }
    }
  }
  return entries.filter((entry) => kept.has(entry));
}

function byWorth(entries: Entry[], counters: Counters): Entry[] {
  const uses = ({ id }: Entry) => counters.get(id)?.uses ?? 0;
  const lastUsed = ({ id }: Entry) => counters.get(id)?.lastUsed ?? "";
  const rising = (left: string, right: string) => Number(left > right) - Number(left < right);
  return entries
    .toReversed()
    .sort(
      (left, right) =>
        Number(right.pinned) - Number(left.pinned) ||
        uses(right) - uses(left) ||
        rising(lastUsed(right), lastUsed(left)) ||
        rising(right.age, left.age),
    );
}

export function promptLine(entry: Entry): string {
  return `- ${entry.id} ${describeFact(entry)}`;
}

export function countEntries(count: number): string {
  return plural(count, "entry").replace("entrys", "entries");
}
