import { lineEnd, lineStart } from "../../../core/lines.ts";
import { plural } from "../../../core/text.ts";
import type { ToolContext } from "../../../core/tool.ts";
import { shownPath } from "../../../platform/files/change.ts";
import { grammarOf } from "../../../platform/syntax/grammar.ts";
import type { Language } from "../../../platform/syntax/language.ts";
import { LANGUAGES } from "../../../platform/syntax/languages.ts";
import { type Mentions, mentionsIn } from "../../../platform/syntax/mentions.ts";
import { type Located, TYPE_KINDS, outline } from "../../../platform/syntax/outline.ts";
import { withTree } from "../../../platform/syntax/parser.ts";
import { countFitting, printableName } from "../../files/search/ripgrep.ts";

/** What is kept takes a few times the memory of its text. */
const CACHED_CHARACTERS = 4_000_000;

export interface SourceFile extends Mentions {
  path: string;
  text: string;
  language: Language;
  /** Every definition, each before those inside it. */
  entries: Entry[];
}

export interface Entry {
  file: SourceFile;
  definition: Located;
  parent: Entry | undefined;
  /** The names that qualify it, outermost first. */
  scopes: string[];
  /** Whether it belongs to a type. */
  isMember: boolean;
}

const cache = new Map<string, SourceFile>();
let cachedCharacters = 0;

/** Undefined when the language is unknown or parsing gave up. */
export async function parseFile(home: string, path: string, text: string): Promise<SourceFile | undefined> {
  const cached = cache.get(path);
  const file = cached?.text === text ? cached : await parseAfresh(home, path, text);
  forget(path);
  if (file !== undefined) {
    cache.set(path, file);
    cachedCharacters += text.length;
  }
  for (const oldest of cache.keys()) {
    if (cachedCharacters <= CACHED_CHARACTERS) {
      break;
    }
    forget(oldest);
  }
  return file;
}

function forget(path: string): void {
  cachedCharacters -= cache.get(path)?.text.length ?? 0;
  cache.delete(path);
}

async function parseAfresh(home: string, path: string, text: string): Promise<SourceFile | undefined> {
  const grammar = grammarOf(path, text);
  if (grammar === undefined) {
    return undefined;
  }
  const language = LANGUAGES[grammar];
  return withTree(home, { grammar, text }, (root) => {
    const file: SourceFile = { path, text, language, entries: [], ...mentionsIn(root, language, text) };
    addEntries(file, outline(root, language, text), undefined);
    return file;
  });
}

function addEntries(file: SourceFile, definitions: Located[], parent: Entry | undefined): void {
  const outer = parent === undefined ? [] : [...parent.scopes, ...splitPath(parent.definition.name)];
  for (const definition of definitions) {
    const scopes = [...outer, ...splitPath(definition.owner ?? "")];
    const isMember = definition.owner !== undefined || TYPE_KINDS.has(parent?.definition.kind ?? "");
    const entry = { file, definition, parent, scopes, isMember };
    file.entries.push(entry);
    addEntries(file, definition.children, entry);
  }
}

export function splitPath(path: string): string[] {
  return path.split(/::|->|[.\\]|(?<=\w)#/).filter((part) => part !== "");
}

export function contains({ definition }: Entry, offset: number): boolean {
  return definition.start <= offset && offset < definition.end;
}

export function entryAround(file: SourceFile, offset: number): Entry | undefined {
  return file.entries.findLast((entry) => contains(entry, offset));
}

/** Short, and in a form that `symbol` takes. */
export function labelOf({ scopes, definition }: Entry): string {
  return [...scopes.slice(-1), definition.name].join(".");
}

/** A local model pays for every line in prefill. */
export const MOST_ROWS = 100;
const SHOWN_LENGTH = 140;

/** The line at `offset`, or the part of a long one around it. */
export function excerpt({ text }: SourceFile, offset: number): string {
  const [first, last] = [lineStart(text, offset), lineEnd(text, offset)];
  const start = last - first > SHOWN_LENGTH ? Math.max(first, offset - SHOWN_LENGTH / 2) : first;
  const end = Math.min(last, start + SHOWN_LENGTH);
  const line = text
    .slice(start, end)
    .replaceAll(/[\s\0-\x1f]+/g, " ")
    .trim();
  return `${start > first ? "…" : ""}${line}${end < last ? "…" : ""}`;
}

export function nameOf({ path }: SourceFile, cwd: string): string {
  return printableName(shownPath(cwd, path));
}

export function rangeOf({ definition: { startLine, endLine } }: Entry): string {
  return startLine === endLine ? `${startLine}` : `${startLine}-${endLine}`;
}

export function placeOf(entry: Entry, cwd: string): string {
  return `${nameOf(entry.file, cwd)}:${rangeOf(entry)}`;
}

export function headingOf(entry: Entry, cwd: string): string {
  const { kind, isDeclaration } = entry.definition;
  return `${placeOf(entry, cwd)} ${kind} ${labelOf(entry)}${isDeclaration ? " (declaration)" : ""}`;
}

/** As many rows as fit, then a count of the rest, then `notes`. */
export function fitRows(
  rows: string[],
  notes: string[],
  { resultTokens }: ToolContext,
  most = MOST_ROWS,
): string {
  const shown = Math.min(most, countFitting([...notes, ...rows.slice(0, most)], resultTokens) - notes.length);
  const kept = rows.slice(0, Math.max(1, shown));
  const rest = rows.length - kept.length;
  const more =
    rest > 0 ? [`[${plural(rest, "more line")}. Narrow path, or name a class as in Class.name]`] : [];
  return [...kept, ...more, ...notes].join("\n");
}
