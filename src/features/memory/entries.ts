import type { Host } from "../../agent/host.ts";
import { Failure } from "../../core/failure.ts";
import { BYTES_PER_TOKEN, flatLine, plural, today } from "../../core/text.ts";
import { BULLET, type Context, OWN_HEADING, blocksOf } from "./blocks.ts";
import type { Counters } from "./files.ts";

export const TYPES = ["user", "feedback", "project", "reference"] as const;
type EntryType = (typeof TYPES)[number];
export type Scope = "user" | "project";

/** What a bullet says. */
export interface Fact {
  date: string | undefined;
  type: EntryType;
  pinned: boolean;
  text: string;
}

export interface Entry extends Fact {
  /** Follows from the scope and the text, so a file needs to hold no ids. */
  id: string;
  scope: Scope;
  /** Its date or else that of the entry above it, since files grow at the end. */
  age: string;
  /** Its lines in the file, counted from 0, without `end`. */
  start: number;
  end: number;
  /** Those lines as they were typed. */
  source: string;
  /** The headings above it and the text that opens its list, as the prompt shows them. Empty if there are none. */
  context: string;
}

const MOST_FACT_CHARACTERS = 1000;

const LABEL = /^(?:\*\*|`)?[([]([^()[\]]{1,40})[)\]](?:\*\*|`)?(?!\()(?::|\s+[-–—](?=\s))*\s*/;
/** Without brackets, a date is a label only in front of a tag. Elsewhere it is part of what is said. */
const BARE_DATE = /^([^[\]()]{6,30}?)[\s:–—-]*(?=\[(?:user|feedback|project|reference|pinned)\b)/i;

const MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split(" ");
const MONTH_NAME =
  /\b(jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b/i;
const TIME_OF_DAY = /[T ,]+\d{1,2}:\d\d(?::[\d.]+)? ?(?:[ap]m)? ?(?:Z|UTC|[+-]\d\d:?\d\d)?$/i;

const ISO_DATE = /^\d{4}-\d\d-\d\d$/;

/** The bullets and paragraphs of a Markdown text with LF line endings. */
export function parseEntries(text: string, scope: Scope): Entry[] {
  const typed = text.split("\n");
  // Text that is pasted from a terminal can bring its colour codes along.
  const lines = typed.map((line) => Bun.stripANSI(line));
  const entries: Entry[] = [];
  let age = "";
  for (const block of blocksOf(lines)) {
    const { kind, start, end } = block;
    const [first = "", ...rest] = lines.slice(start, end);
    const opening = kind === "bullet" ? first.replace(BULLET, "") : first;
    // Code and tables need their line breaks.
    const keepsLines = [first, ...rest].some((line) => /^\s*(?:```|~~~|\|)/.test(line));
    const fact = readFact(keepsLines ? opening : [opening, ...rest].join("\n"), "project");
    const text = [fact.text, ...(keepsLines ? rest.map(plainLine) : [])].join("\n  ");
    age = fact.date !== undefined && ISO_DATE.test(fact.date) ? fact.date : age;
    if (text !== "") {
      const source = typed.slice(start, end).join("\n");
      entries.push({
        ...fact,
        text,
        id: idOf(scope, text),
        scope,
        age,
        start,
        end,
        source,
        context: describeContext(block),
      });
    }
  }
  return entries;
}

function plainLine(line: string): string {
  return line
    .replaceAll(/[^\P{Cc}\t]/gu, " ")
    .trimEnd()
    .normalize();
}

/** The entries of one list share their lead, which may be long. */
const leads = new WeakMap<string[], string>();

function describeContext({ headings, lead }: Context): string {
  const title = headings.length > 0 ? `# ${flatLine(headings.join(" > ")).normalize()}` : "";
  const opening = leads.get(lead) ?? lead.map(plainLine).filter(Boolean).join("\n");
  leads.set(lead, opening);
  return title && opening ? `${title}\n${opening}` : title || opening;
}

function readFact(written: string, fallback: EntryType): Fact {
  let text = flatLine(written).normalize();
  let date: string | undefined;
  const tags: string[] = [];
  for (;;) {
    const [label = "", inner = ""] = LABEL.exec(text) ?? BARE_DATE.exec(text) ?? [];
    const words = inner
      .trim()
      .toLowerCase()
      .split(/[\s,]+/);
    const found = date === undefined ? readDate(inner) : undefined;
    if (found === undefined && !words.every((word) => word === "pinned" || isType(word))) {
      return { date, type: tags.find(isType) ?? fallback, pinned: tags.includes("pinned"), text };
    }
    date ??= found;
    tags.push(...words);
    text = text.slice(label.length);
  }
}

function isType(word: string): word is EntryType {
  return TYPES.some((type) => type === word);
}

/** A fact of today. Tags at the start of `written` are read as tags. */
export function newFact(written: string, type: EntryType): Fact {
  const fact = readFact(`(${today()}) ${written.toWellFormed().replace(/^\s*[-*•]\s+/, "")}`, type);
  if (fact.text === "") {
    throw new Failure("There is nothing to remember. Give the fact as a sentence.");
  }
  if (fact.text.length > MOST_FACT_CHARACTERS) {
    throw new Failure(
      `That is ${fact.text.length} characters, and an entry holds ${MOST_FACT_CHARACTERS}. Give one short fact at a time.`,
    );
  }
  return fact;
}

export function idOf(scope: Scope, text: string): string {
  return Bun.CryptoHasher.hash("sha256", `${scope} ${text.toLowerCase()}`, "hex").slice(0, 8);
}

export function describeFact({ date, type, pinned, text }: Fact): string {
  return `${date === undefined ? "" : `(${date}) `}[${type}] ${pinned ? "[pinned] " : ""}${text}`;
}

/** Facts about the user hold in every project. */
export function usualScope(type: EntryType): Scope {
  return type === "user" ? "user" : "project";
}

/** A date as YYYY-MM-DD. One that could be read two ways, such as 01/02/2026, stays as it was written. */
function readDate(written: string): string | undefined {
  const text = written.trim().replace(TIME_OF_DAY, "");
  const named = MONTH_NAME.exec(text)?.[0];
  if (named !== undefined) {
    return withNamedMonth(text.replace(named, " "), MONTHS.indexOf(named.slice(0, 3).toLowerCase()) + 1);
  }
  const [, year, month, day] =
    /^(\d{4})[-/.年] ?(\d\d?)[-/.月] ?(\d\d?)日?$/.exec(text) ?? /^(\d{4})(\d\d)(\d\d)$/.exec(text) ?? [];
  return year === undefined ? withYearLast(text) : iso(Number(year), Number(month), Number(day));
}

function withNamedMonth(rest: string, month: number): string | undefined {
  const found = /^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*)?\W*(\d+)(?:st|nd|rd|th)?(?: of)?\W+(\d+)$/i.exec(
    rest,
  );
  const [first, second] = [Number(found?.[1]), Number(found?.[2])];
  return first > 31 ? iso(first, month, second) : iso(fullYear(second), month, first);
}

function withYearLast(text: string): string | undefined {
  // With dots, a short year would make a date of every version number.
  const found = /^(\d\d?)[-/](\d\d?)[-/](\d{4}|\d\d)$/.exec(text) ?? /^(\d\d?)\.(\d\d?)\.(\d{4})$/.exec(text);
  const [first, second, year] = [Number(found?.[1]), Number(found?.[2]), fullYear(Number(found?.[3]))];
  const dayFirst = iso(year, second, first);
  const monthFirst = text.includes(".") ? undefined : iso(year, first, second);
  return dayFirst && monthFirst && dayFirst !== monthFirst ? text : (dayFirst ?? monthFirst);
}

function fullYear(year: number): number {
  return year < 100 ? 2000 + year : year;
}

function iso(year: number, month: number, day: number): string | undefined {
  const valid = year >= 1900 && year < 3000 && month >= 1 && month <= 12 && day >= 1 && day <= 31;
  return valid ? [year, month, day].map((part) => String(part).padStart(2, "0")).join("-") : undefined;
}

type Budgets = Record<EntryType, number>;

/** An eighth of the window. */
const BYTES_PER_WINDOW_TOKEN = BYTES_PER_TOKEN / 8;

/** The setting comes first: it is known before the model opens, so every session gets the same text. */
export function windowOf({ settings, engines }: Host): number | undefined {
  return settings["engine.ctx"] ?? engines.info?.contextWindow;
}

function budgetsOf(host: Host): Budgets {
  const asSet = TYPES.map((type) => [type, host.settings[`memory.budgets.${type}`]]);
  return scaleBudgets(Object.fromEntries(asSet) as Budgets, windowOf(host));
}

/** The entries that the prompt has room for. */
export function inPrompt(
  host: Host,
  { entries, counters }: { entries: Entry[]; counters: Counters },
): Entry[] {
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
  const paidFor = new Set([""]);
  for (const entry of byWorth(entries, counters)) {
    // A character is at least a byte, so a huge context need not be measured for each entry under it.
    const context = paidFor.has(entry.context) ? "" : `${entry.context.slice(0, budgets[entry.type])}\n`;
    const size = Buffer.byteLength(context + promptLine(entry)) + 1;
    // One entry that could never fit must not push out all the others.
    if (entry.pinned || size <= budgets[entry.type]) {
      room[entry.type] -= size;
      if (entry.pinned || room[entry.type] >= 0) {
        kept.add(entry);
        paidFor.add(entry.context);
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

/** A line for each entry, under its context. Any other context is closed by a heading. */
export function linesInContext(entries: Entry[], line = promptLine): string[] {
  return entries.flatMap((entry, index) => {
    const { context } = entry;
    const previous = entries[index - 1]?.context ?? "";
    const closing = previous !== "" && !context.startsWith("# ") ? OWN_HEADING : "";
    return [...(context === previous ? [] : [closing, context].filter(Boolean)), line(entry)];
  });
}

export function countEntries(count: number): string {
  return plural(count, "entry").replace("entrys", "entries");
}
