// The files and names that a prompt mentions. Only their form counts, so this holds in any language.
import { basename, parse } from "node:path";

/** These scripts put no space between a word and a file's name. */
const UNSPACED = /[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{sc=Hangul}\p{sc=Thai}]+/u;
const WORD = /[\p{L}\p{M}\p{N}_@./-]+/gu;
/** camelCase, snake_case or CAPITALS_WITH_UNDERSCORES, a call, or a word in quotes. */
const IDENTIFIER = /\b\w*(?:[a-z][A-Z]|[A-Za-z]_[A-Za-z])\w*|\b\w{3,}(?=\()|(?<=["'`])\w{4,}(?=["'`])/g;
const MOST_IDENTIFIERS = 5;
/** A shorter stem, such as "a" or "io", is a word by chance. */
const SHORTEST_STEM = 4;

/** The files that a prompt gives by their path, or by a name that only one file has. */
export function filesByName(prompt: string, files: string[]): string[] {
  const words = pathsIn(prompt);
  const byName = Map.groupBy(files, (file) => basename(file));
  const paths = new Set(files);
  return unique(words.flatMap((word) => (paths.has(word) ? [word] : only(byName.get(word)))));
}

/** The files that a prompt alludes to, as "the readme" does, where only one file can be meant. */
export function filesByStem(prompt: string, files: string[]): string[] {
  const byStem = Map.groupBy(files, (file) => parse(file).name.toLowerCase());
  const words = wordsOf(prompt.toLowerCase()).filter((word) => word.length >= SHORTEST_STEM);
  return unique(words.flatMap((word) => only(byStem.get(word))));
}

export function identifiersIn(prompt: string): string[] {
  return unique(prompt.match(IDENTIFIER) ?? []).slice(0, MOST_IDENTIFIERS);
}

/** The prompt's words, each as the path that it may be. */
export function pathsIn(prompt: string): string[] {
  return wordsOf(prompt).map((word) => word.replace(/^@?(?:\.\/)?/, ""));
}

function wordsOf(prompt: string): string[] {
  const words = (prompt.match(WORD) ?? []).flatMap((word) => unique([word, ...word.split(UNSPACED)]));
  return words.map((word) => word.replace(/\.+$/, "")).filter(Boolean);
}

function only(files: string[] = []): string[] {
  return files.length === 1 ? files : [];
}

function unique(words: string[]): string[] {
  return [...new Set(words)];
}
