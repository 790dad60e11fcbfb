import { Failure } from "../../../core/failure.ts";
import { lineStart } from "../../../core/lines.ts";
import { plural } from "../../../core/text.ts";
import type { Splice } from "../../../platform/files/text-file.ts";
import { restyle } from "./restyle.ts";

const MOST_MATCHES = 100_000;

export interface Located {
  /** One for each match. */
  splices: Splice[];
  /** False when white space or quotes had to be overlooked. */
  exact: boolean;
}

const LINE_NUMBER = /^ *(\d+)(?:\t|$)/;

/** Finds `old` by the strictest reading that finds it at all. */
export function locate(text: string, edit: Replacement, all: boolean): Located {
  const found = locateAsWritten(text, edit, all);
  const unnumbered = found.splices.length === 0 ? withoutLineNumbers(edit) : undefined;
  if (unnumbered === undefined) {
    return found;
  }
  // A number from `read` stands before a whole line. Anywhere else it was part of the data.
  const { splices, exact } = locateAsWritten(text, unnumbered, all);
  const startsLine = ({ start }: Splice) => text.slice(lineStart(text, start), start).trim() === "";
  return { splices: splices.filter(startsLine), exact };
}

function locateAsWritten(text: string, edit: Replacement, all: boolean): Located {
  const splices: Splice[] = [];
  // Overlapping matches make a single replacement ambiguous, but cannot all be replaced.
  const step = all ? edit.old.length : 1;
  for (let start = text.indexOf(edit.old); start !== -1; start = text.indexOf(edit.old, start + step)) {
    if (splices.push({ start, end: start + edit.old.length, text: edit.new }) > MOST_MATCHES) {
      throw new Failure(`old matches over ${plural(MOST_MATCHES, "place")}. Make it longer, or use bash.`);
    }
  }
  if (splices.length > 0) {
    return { splices, exact: true };
  }
  return { splices: locateLoosely(text, edit), exact: false };
}

/** The edit without the numbers of `read`, if every line of `old` has one and they count up. */
function withoutLineNumbers(edit: Replacement): Replacement | undefined {
  const lines = edit.old.replace(/\n$/, "").split("\n");
  const numbers = lines.map((line) => Number(LINE_NUMBER.exec(line)?.[1]));
  const strip = (text: string) => text.replace(new RegExp(LINE_NUMBER, "gm"), "");
  const countsUp = numbers.every((number, index) => number - index === numbers[0]);
  if (!countsUp || strip(edit.old).trim() === "") {
    return undefined;
  }
  return { old: strip(edit.old), new: LINE_NUMBER.test(edit.new) ? strip(edit.new) : edit.new };
}

export interface Replacement {
  old: string;
  new: string;
}

/** `typographic` overlooks the amount of white space and curly quotes; `free` also where there is any. */
type Tolerance = "typographic" | "free";

const SPACE = "[^\\S\\n]";
const WORD = "[\\p{L}\\p{N}_]";
export const TOKENS = new RegExp(`\\s+|${WORD}+|[^]`, "gu");
const IS_WORD = new RegExp(`^${WORD}`, "u");
const LOOKALIKES = ["'‘’‚‛", '"“”„‟', "-‐‑‒–—−"];
/** Beyond this the pattern outgrows the regular expression engine. */
const LONGEST_LOOSE_TEXT = 20_000;
/** Enough to report that a match is ambiguous. */
const MOST_LOOSE_MATCHES = 100;

/** The places where `text` differs from `old` only in white space or quote style. */
function locateLoosely(text: string, original: Replacement): Splice[] {
  if (original.old.trim() === "" || original.old.length > LONGEST_LOOSE_TEXT) {
    return [];
  }
  const edit = withoutSharedEdges(original);
  for (const tolerance of ["typographic", "free"] as const) {
    const matches = findAll(text, patternFor(edit.old, original.old, tolerance));
    if (matches.length > 0) {
      return matches.map((match) => spliceFor(text, match, edit, matches.length === 1));
    }
  }
  return [];
}

/** Curly quotes and dashes as their ASCII twins. */
export function foldLookalikes(text: string): string {
  return text.replace(
    /[\u2010-\u2212]/g,
    (found) => LOOKALIKES.find((group) => group.includes(found))?.[0] ?? found,
  );
}

/** Blank lines and spaces that both texts have at their ends are no part of the change. */
function withoutSharedEdges(edit: Replacement): Replacement {
  let { old, new: replacement } = edit;
  while (old.startsWith("\n") && replacement.startsWith("\n")) {
    [old, replacement] = [old.slice(1), replacement.slice(1)];
  }
  while (/\s/.test(old.at(-1) ?? "") && old.at(-1) === replacement.at(-1)) {
    [old, replacement] = [old.slice(0, -1), replacement.slice(0, -1)];
  }
  return { old, new: replacement };
}

function patternFor(old: string, untrimmed: string, tolerance: Tolerance): RegExp {
  const tokens = old.trim().match(TOKENS) ?? [];
  // Swapping one quote of a pair would break the string that it opens.
  const swapsQuotes = tolerance === "free" && ["'", '"'].every((quote) => old.split(quote).length % 2 === 1);
  const body = tokens.map((token, index) => {
    if (token.trim() === "") {
      return gapPattern(token, tolerance, isWord(tokens[index - 1]) && isWord(tokens[index + 1]));
    }
    const adjoins = tolerance === "free" && (tokens[index - 1] ?? "").trim() !== "";
    return (adjoins ? `${SPACE}*` : "") + tokenPattern(token, swapsQuotes);
  });
  const breaksIn = (edge: string) => edge.split("\n").length - 1;
  const leading = breaksIn(old.slice(0, old.length - old.trimStart().length));
  const trailing = breaksIn(old.slice(old.trimEnd().length));
  const endsLine = untrimmed.slice(untrimmed.trimEnd().length).includes("\n");
  const parts = [
    leading > 0 ? `(?:\\n${SPACE}*){1,${leading}}` : "",
    isWord(tokens[0]) ? `(?<!${WORD})` : "",
    ...body,
    isWord(tokens.at(-1)) ? `(?!${WORD})` : "",
    endsLine ? `(?=${SPACE}*(?:\\n|$))` : "",
    `(?:${SPACE}*\\n){0,${trailing}}`,
  ];
  return new RegExp(parts.join(""), "gu");
}

function isWord(token: string | undefined): boolean {
  return IS_WORD.test(token ?? "");
}

function gapPattern(gap: string, tolerance: Tolerance, betweenWords: boolean): string {
  const breaks = gap.split("\n").length - 1;
  if (breaks === 0) {
    return tolerance === "free" && !betweenWords ? `${SPACE}*` : `${SPACE}+`;
  }
  return tolerance === "free" ? `${SPACE}*\\n\\s*` : `(?:${SPACE}*\\n){${breaks}}${SPACE}*`;
}

function tokenPattern(token: string, swapsQuotes: boolean): string {
  const groups = swapsQuotes ? [LOOKALIKES.slice(0, 2).join(""), ...LOOKALIKES] : LOOKALIKES;
  const group = groups.find((characters) => characters.includes(token));
  return group === undefined ? token.replace(/[\\^$.*+?()[\]{}|/]/, "\\$&") : `[${group}]`;
}

function findAll(text: string, pattern: RegExp): RegExpExecArray[] {
  const matches: RegExpExecArray[] = [];
  for (
    let match = pattern.exec(text);
    match && matches.length < MOST_LOOSE_MATCHES;
    match = pattern.exec(text)
  ) {
    matches.push(match);
    // The next match may overlap this one, from its second visible character on.
    const blank = match[0].length - match[0].trimStart().length;
    pattern.lastIndex = match.index + blank + ((match[0].codePointAt(blank) ?? 0) > 0xffff ? 2 : 1);
  }
  return matches;
}

function spliceFor(text: string, match: RegExpExecArray, edit: Replacement, unique: boolean): Splice {
  const end = match.index + match[0].length;
  const lineFrom = lineStart(text, match.index);
  const startsLine = match[0].startsWith("\n") || text.slice(lineFrom, match.index).trim() === "";
  const start = startsLine && !match[0].startsWith("\n") ? lineFrom : match.index;
  const found = text.slice(start, end);
  return { start, end, text: unique ? restyle({ ...edit, found, startsLine }, text) : edit.new };
}
