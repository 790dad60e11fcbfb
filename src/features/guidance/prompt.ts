import { basename, parse } from "node:path";

/** What a prompt plainly orders. It reads English only, and a prompt that it cannot place is left to the model. */
export type Intent = "change" | "run" | undefined;

export interface UserRequest {
  prompt: string;
  intent: Intent;
  /** The files that the prompt is about. */
  subjects: string[];
}

const SENTENCE_START = /(?:^|[.!?]\s|[,;:]\s(?=please)|\n)\s*/;
/** What may stand before a sentence's verb. */
const PREAMBLE =
  /(?:(?:please|now|then|also|and|next|ok|okay|just|(?:can|could|would) you|in \S+),?\s+){0,4}/;
/** These are seldom said of an answer. */
const CHANGES =
  /fix|correct|repair|rename|delete|remove|bump|set|replace|change|update|edit|modify|move|increase|decrease|raise|lower|enable|disable|turn|switch|refactor|implement/;
/** These may ask for an answer, as in "create a list", so they count only beside a file. */
const MAKES = /add|append|insert|put|create|save/;
const FILE = /\b(?:file|script|readme)\b|[\w-]\.[a-z]\w{0,5}\b|\s\.[a-z]\w+/;
const HOLDS_BACK =
  /\b(?:do not|don['’]?t|without|never) (?:actually )?\w+ (?:anything|(?:any )?(?:files|changes|edits)|any file|it)\b|\bno (?:changes|edits)\b|\bdry.run\b/;
/** Pasted material, whose sentences are not the user's orders: fenced, quoted, or below a colon or a question. */
const QUOTATION = /(```|~~~)[^]*?(?:\1|$)|(?<=^|\n)>.*|(?<=[:?])[^\S\n]*\n[^]*/g;
const INLINE_QUOTATION = /"[^"\n]*"|`[^`\n]*`|“[^”\n]*”/g;
const LONGEST_ORDER = 1000;

const WORD = /[\p{L}\p{N}_@./-]+/gu;
/** camelCase, snake_case or CAPITALS_WITH_UNDERSCORES, a call, a word after "function", or a word in quotes. */
const IDENTIFIER =
  /\b\w*(?:[a-z][A-Z]|[A-Za-z]_[A-Za-z])\w*|\b\w{3,}(?=\()|(?<=\b(?:function|method|class|variable|constant) )\w{3,}|(?<=["'`])\w{4,}(?=["'`])/g;
const MOST_IDENTIFIERS = 5;
/** A shorter stem, such as "a" or "io", is a word by chance. */
const SHORTEST_STEM = 4;

export function intentOf(prompt: string): Intent {
  const text = prompt.slice(0, LONGEST_ORDER).toLowerCase().replaceAll(QUOTATION, "");
  const spoken = text.replaceAll(INLINE_QUOTATION, '""');
  const orders = (verbs: RegExp) =>
    new RegExp(`${SENTENCE_START.source}${PREAMBLE.source}(?:${verbs.source})\\s`).test(spoken);
  if (HOLDS_BACK.test(prompt.toLowerCase())) {
    return undefined;
  }
  if (orders(CHANGES) || (orders(MAKES) && FILE.test(text))) {
    return "change";
  }
  return orders(/run|execute/) ? "run" : undefined;
}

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

export function holdsWord(prompt: string, word: string): boolean {
  return prompt.split(/\W+/).includes(word);
}

function wordsOf(prompt: string): string[] {
  return (prompt.match(WORD) ?? []).map((word) => word.replace(/\.+$/, ""));
}

function only(files: string[] = []): string[] {
  return files.length === 1 ? files : [];
}

function unique(words: string[]): string[] {
  return [...new Set(words)];
}
