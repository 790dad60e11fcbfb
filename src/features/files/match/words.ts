// An edit whose `old` has the file's words, but not its layout: lines are run together, or a JSON key has lost its quotes.
import type { Splice } from "../../../platform/files/text-file.ts";
import { type Replacement, TOKENS } from "./locate.ts";

const LARGEST_TEXT = 500_000;
const LONGEST_EDIT = 2000;
/** What lies between words. A model that quotes code from memory drops quotes and adds semicolons. */
const LAYOUT = /^[\s"'`;]/;
const MARKS = /["'`;]/g;

/** Any token that is not layout, with the layout on each side of it. */
interface Word {
  text: string;
  start: number;
  end: number;
  before: string;
  after: string;
}

/** `old`'s words, and the same words where `text` has them. */
interface Match {
  text: string;
  old: string;
  words: Word[];
  found: Word[];
}

/**
 * The change that `new` makes to `old`, if `old` occurs once when layout is overlooked. What it replaces must be in
 * `text` exactly and within one line, so the text keeps its layout. An insertion alone is never guessed at.
 */
export function locateWords(text: string, edit: Replacement): Splice | undefined {
  const [old, fresh] = [edit.old.trim(), edit.new.trim()];
  if (text.length > LARGEST_TEXT || Math.max(old.length, fresh.length) > LONGEST_EDIT) {
    return undefined;
  }
  const words = wordsOf(old);
  const found = findOnce(wordsOf(text), words);
  if (found === undefined || !marksFit(words, found)) {
    return undefined;
  }
  const match = { text, old, words, found };
  return apply(match, [wholeChange(old, fresh)], fresh) ?? apply(match, changesOf(old, fresh), fresh);
}

function wordsOf(text: string): Word[] {
  const tokens = [...text.matchAll(TOKENS)]
    .filter(([token]) => !LAYOUT.test(token))
    .map(({ 0: token, index }) => ({ text: token, start: index, end: index + token.length }));
  return tokens.map((token, index) => ({
    ...token,
    before: text.slice(tokens[index - 1]?.end ?? 0, token.start),
    after: text.slice(token.end, tokens[index + 1]?.start),
  }));
}

function spaced(words: Word[]): string {
  return ` ${words.map(({ text }) => text).join(" ")} `;
}

function findOnce(file: Word[], words: Word[]): Word[] | undefined {
  const [all, wanted] = [spaced(file), spaced(words)];
  const at = all.indexOf(wanted);
  if (words.length === 0 || at === -1 || all.includes(wanted, at + 1)) {
    return undefined;
  }
  const first = all.slice(0, at).split(" ").length - 1;
  return file.slice(first, first + words.length);
}

/** The layout around and between the words. At the two ends, only what touches them. */
function gapsOf(words: Word[]): string[] {
  const gaps = words.map(({ before }, index) => (index === 0 ? before.replace(/^[^]*\s/, "") : before));
  return [...gaps, words.at(-1)?.after.replace(/(?<=\n)[^]*|[ \t][^]*/, "") ?? ""];
}

function marksOf(text: string): string {
  return text.match(MARKS)?.join("") ?? "";
}

function quotesOf(text: string): string {
  return marksOf(text).replaceAll(";", "").replaceAll("'", '"');
}

/** A mark of `old` says that a string or a statement starts or ends there, so the text must agree. */
function marksFit(words: Word[], found: Word[]): boolean {
  const [ours, theirs] = [gapsOf(words), gapsOf(found)];
  const fits = (gap: string, other = "") =>
    quotesOf(other).includes(quotesOf(gap)) && (!gap.includes(";") || /[;\n]/.test(other));
  // A string that the text opens within the match must close within it too.
  const isPaired = (quotesOf(theirs.join("")).length - quotesOf(ours.join("")).length) % 2 === 0;
  return isPaired && ours.every((gap, index) => fits(gap, theirs[index]));
}

function apply(match: Match, changes: Splice[], fresh: string): Splice | undefined {
  const { text, old, found } = match;
  const [start = 0, end = 0] = [found[0]?.start, found.at(-1)?.end];
  const placed = changes.map((change) => place(match, change));
  const replaces = changes.some((change) => wordsOf(old.slice(change.start, change.end)).length > 0);
  if (!replaces || !placed.every((splice) => splice !== undefined)) {
    return undefined;
  }
  const whole = placed.reduce((all, next) => ({
    ...all,
    end: next.end,
    text: all.text + text.slice(all.end, next.start) + next.text,
  }));
  // With no space where `old` has one, two words may have run into each other.
  const result = text.slice(start, whole.start) + whole.text + text.slice(whole.end, end);
  return spaced(wordsOf(result)) === spaced(wordsOf(fresh)) ? whole : undefined;
}

/** Where a change to `old` falls in the text, going by a word in it or else beside it. Undefined if that is in doubt. */
function place({ text, old, words, found }: Match, change: Splice): Splice | undefined {
  const inside = words.findIndex(({ start, end }) => start >= change.start && end <= change.end);
  const beside = words.flatMap(({ start, end }, at) =>
    end >= change.start && start <= change.end ? [at] : [],
  );
  const index = inside === -1 ? (beside[0] ?? -1) : inside;
  const [word, twin] = [words[index], found[index]];
  if (word === undefined || twin === undefined) {
    return undefined;
  }
  const replaced = old.slice(change.start, change.end);
  const start = change.start + twin.start - word.start;
  const end = start + replaced.length;
  const [ours, theirs] = [gapsOf(words), gapsOf(found)];
  const differs = (at: number) => quotesOf(ours[at] ?? "") !== quotesOf(theirs[at] ?? "");
  const isDoubtful =
    (replaced + change.text).includes("\n") ||
    // Words that are only inserted could belong to another line.
    (inside === -1 && theirs.slice(1, -1).join("").includes("\n") && wordsOf(change.text).length > 0) ||
    // The text may have the mark already.
    (marksOf(replaced + change.text) !== "" && marksOf(ours.join("")) !== marksOf(theirs.join(""))) ||
    // In a string that the model took for code, only a number means the same.
    (beside.some((at) => differs(at) || differs(at + 1)) &&
      !/^[\d.]+ [\d.]+$/.test(`${replaced} ${change.text}`));
  return isDoubtful || !holds(text, replaced, start) ? undefined : { start, end, text: change.text };
}

/** A space at the edge of `part` must be the whole gap, and not the end of a line's indentation. */
function holds(text: string, part: string, at: number): boolean {
  const splitsGap = (edge: number) => /^\s\s$/.test(text.slice(edge - 1, edge + 1));
  return text.startsWith(part, at) && !splitsGap(at) && !splitsGap(at + part.length);
}

/** One splice for all that lies between the tokens that the two texts start and end with. */
function wholeChange(old: string, fresh: string): Splice {
  const [left = [], right = []] = [old, fresh].map((text) => text.match(TOKENS) ?? []);
  const first = sharedLength(left, right);
  const last = sharedLength(left.slice(first).toReversed(), right.slice(first).toReversed());
  const [start = 0, end = 0] = [first, left.length - last].map(
    (count) => left.slice(0, count).join("").length,
  );
  return { start, end, text: right.slice(first, right.length - last).join("") };
}

function sharedLength(left: string[], right: string[]): number {
  const different = left.findIndex((token, index) => token !== right[index]);
  return different === -1 ? left.length : different;
}

/** The splices that turn `old` into `fresh`, in whole tokens. */
function changesOf(old: string, fresh: string): Splice[] {
  const changes: Splice[] = [];
  let at = 0;
  for (const { added, removed, value } of Bun.diff.arrays(
    old.match(TOKENS) ?? [],
    fresh.match(TOKENS) ?? [],
  )) {
    const text = value.join("");
    const end = added ? at : at + text.length;
    const last = changes.at(-1);
    if ((added || removed) && last?.end === at) {
      Object.assign(last, { end, text: last.text + (added ? text : "") });
    } else if (added || removed) {
      changes.push({ start: at, end, text: added ? text : "" });
    }
    at = end;
  }
  return changes;
}
