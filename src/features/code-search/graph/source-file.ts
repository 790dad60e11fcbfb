import { grammarOf } from "../../../platform/syntax/grammar.ts";
import type { Language } from "../../../platform/syntax/language.ts";
import { LANGUAGES } from "../../../platform/syntax/languages.ts";
import { type Mentions, mentionsIn } from "../../../platform/syntax/mentions.ts";
import { type Located, TYPE_KINDS, outline } from "../../../platform/syntax/outline.ts";
import { withTree } from "../../../platform/syntax/parser.ts";
import { splitPath } from "./symbol.ts";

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
