// Judges a change by the lines that it loses. A comment's wording plays no part, so this holds in any language.
import { z } from "zod";
import { countLines, lineEnd, lineNumbersAt, lineStart } from "../../core/lines.ts";
import { plural } from "../../core/text.ts";
import { MASK, SecretMasker } from "../../platform/secrets.ts";
import type { LineRange } from "./reads.ts";

/**
 * The argument by which the model says that a loss is meant. It is declared, since a grammar admits no other, and it
 * is the count that the refusal gave, since a small model would set a switch in every call.
 */
export const confirmLoss = z.int().optional().catch(undefined);

export interface Rewrite {
  path: string;
  before: string;
  after: string;
  /** Given when the model supplied the whole text: the lines of `before` that it was never shown. */
  unseen?: LineRange[];
}

interface Loss {
  lines: number;
  /** Why it is taken for a mistake. */
  cause: string;
}

interface Row {
  number: number;
  /** Without its indentation. */
  text: string;
}

/** Lines that go, and those that come in their place. Lines that only move are in neither. */
interface Replacement {
  lost: Row[];
  fresh: Row[];
}

/** A comment alone on its line. `#include`, `--flag` and `%token` are none. */
const COMMENT = /^(?:\{?\/\*+|\/\/+|<!--|\(\*|\{#|(?:#+|--|;+|%+)(?![!-\-/-~]))\s*(.*)/;
const PROSE_COMMENT = /^<!--\s*(.*)/;
const PROSE_FILE = /\.(?:md|mdx|markdown|rst|txt|adoc)$/i;
/** Dots that spread nothing, as `...rest` does, or a body that holds only dots or a comment. */
const GAP = /^[[(<（]?(?:\.\.\.(?![\w$[({"'`])|…)|(?:^|\s)[{[]\s*(?:\.\.\.|…|\/\*.*\*\/)\s*[}\]]/;
const ASIDE = /^[[(（].*[\])）]$/;
const DOTS = /^[[(（]?(?:\.\.\.|…)/;
/** What `read` adds to the lines that it shows. */
const READ_NOTICE =
  /^\[(?:Lines \d+-\d+(?: of|, to page) \d|Line \d+ has \d|To see a cut line|Further on, by line).*\]$/;
const CUT_MARK = /\[… [\d,]+ more characters?\]$/;
const SHORTEST_CUT_LINE = 1000;

/** A longer comment explains something. */
const LONGEST_PLACEHOLDER = 100;
/** A comment often takes the place of a line or two, to say why they went. */
const LEAST_LINES_FOR_COMMENT = 3;
/** A file is gutted when it loses this many lines, and is left with less than this share of its size. */
const GUTTED = { lines: 20, share: 1 / 3 };
const MOST_QUOTED = 80;

/** The loss in a change that is most likely not meant, if there is one. */
export async function findLoss(rewrite: Rewrite): Promise<Loss | undefined> {
  const replacements = replacementsOf(...differingRows(rewrite));
  const lost = replacements.flatMap((replacement) => replacement.lost);
  const fresh = replacements.flatMap((replacement) => replacement.fresh);
  const cause =
    cutLine(fresh) ??
    unseenLoss(lost, rewrite) ??
    copiedNotice(fresh) ??
    placeholder(replacements, PROSE_FILE.test(rewrite.path)) ??
    (await maskedSecret(rewrite)) ??
    gutting(lost, rewrite);
  return cause === undefined ? undefined : { lines: Math.max(1, lost.length), cause };
}

/** Without the lines that both texts start and end with, so that a small edit of a large file costs little. */
function differingRows({ before, after }: Rewrite): [Row[], Row[]] {
  const room = Math.min(before.length, after.length);
  let [head, tail] = [0, 0];
  while (head < room && before[head] === after[head]) {
    head += 1;
  }
  head = lineStart(before, head);
  while (tail < room - head && before.at(-1 - tail) === after.at(-1 - tail)) {
    tail += 1;
  }
  tail = before.length - lineEnd(before, before.length - tail);
  const [first = 1] = lineNumbersAt(before, [head]);
  const middleOf = (text: string) => rowsOf(text.slice(head, text.length - tail), first);
  return [middleOf(before), middleOf(after)];
}

/** Blank lines and lone brackets are left out: they hold nothing, and would match anywhere. */
function rowsOf(text: string, first: number): Row[] {
  const rows = text.split("\n").map((line, index) => ({ number: first + index, text: line.trim() }));
  return rows.filter((row) => /[^\s()[\]{},;]/.test(row.text));
}

function textsOf(rows: Row[]): string[] {
  return rows.map(({ text }) => text);
}

function replacementsOf(before: Row[], after: Row[]): Replacement[] {
  const replacements: Replacement[] = [];
  let current: Replacement = { lost: [], fresh: [] };
  let [passed, reached] = [0, 0];
  for (const { added, removed, count } of Bun.diff.arrays(textsOf(before), textsOf(after))) {
    if (added) {
      current.fresh = after.slice(reached, reached + count);
    } else if (removed) {
      current.lost = before.slice(passed, passed + count);
    } else {
      replacements.push(current);
      current = { lost: [], fresh: [] };
    }
    passed += added ? 0 : count;
    reached += removed ? 0 : count;
  }
  replacements.push(current);
  const isMovedAway = takerOf(replacements.flatMap(({ fresh }) => fresh));
  const isMovedHere = takerOf(replacements.flatMap(({ lost }) => lost));
  return replacements.map(({ lost, fresh }) => ({
    lost: lost.filter((row) => !isMovedAway(row)),
    fresh: fresh.filter((row) => !isMovedHere(row)),
  }));
}

/** Returns a function that says whether `rows` has a row's text, and uses up one such row each time. */
function takerOf(rows: Row[]): (row: Row) => boolean {
  const left = Map.groupBy(rows, ({ text }) => text);
  return ({ text }) => left.get(text)?.pop() !== undefined;
}

function cutLine(fresh: Row[]): string | undefined {
  const marks = fresh.map(
    ({ text }) => text.length > SHORTEST_CUT_LINE && CUT_MARK.exec(text.slice(-MOST_QUOTED))?.[0],
  );
  const mark = marks.find(Boolean);
  return mark ? `the placeholder "${mark}" would replace real content` : undefined;
}

function unseenLoss(lost: Row[], { unseen = [] }: Rewrite): string | undefined {
  const numbers = lost
    .map(({ number }) => number)
    .filter((number) => unseen.some(([from, to]) => from <= number && number <= to));
  return numbers.length === 0
    ? undefined
    : `this would lose ${plural(numbers.length, "line")} that you have not seen, from line ${numbers[0]} on`;
}

function copiedNotice(fresh: Row[]): string | undefined {
  const notice = fresh.find(({ text }) => READ_NOTICE.test(text));
  return notice && `"${notice.text.slice(0, MOST_QUOTED)}" is read's notice that this is only part of a file`;
}

function placeholder(replacements: Replacement[], isProse: boolean): string | undefined {
  const row = replacements.map((replacement) => standIn(replacement, isProse)).find(Boolean);
  return row && `the placeholder "${row.text}" would replace real content`;
}

/** A new line that holds no content, where content goes. */
function standIn({ lost, fresh }: Replacement, isProse: boolean): Row | undefined {
  const commentOf = ({ text }: Row) => (isProse ? PROSE_COMMENT : COMMENT).exec(text)?.[1];
  // In a block comment, every line starts with a star.
  const isContent = (row: Row) =>
    commentOf(row) === undefined && (isProse || !/^\*(?:\s|\/|$)/.test(row.text));
  const lostContent = lost.filter(isContent).length;
  const shrinks = lostContent - fresh.length >= LEAST_LINES_FOR_COMMENT - 1;
  return fresh.find((row, index) => {
    const comment = commentOf(row);
    if (row.text.length > LONGEST_PLACEHOLDER) {
      return false;
    }
    if (DOTS.test(comment ?? "") || (GAP.test(row.text) && /\p{L}/u.test(row.text) && DOTS.test(row.text))) {
      return lostContent > 1 || lostContent >= fresh.length;
    }
    // A real comment stands right above the code that it is about.
    const leads = fresh[index + 1]?.number === row.number + 1;
    const isEmpty =
      GAP.test(row.text) || ((comment !== undefined || (isProse && ASIDE.test(row.text))) && !leads);
    return shrinks && isEmpty;
  });
}

/** More masks than before, and fewer of the things that are masked. */
async function maskedSecret({ before, after }: Rewrite): Promise<string | undefined> {
  const secretsIn = async (text: string) =>
    masksIn(await new SecretMasker(process.env).mask(text)) - masksIn(text);
  return masksIn(after) > masksIn(before) && (await secretsIn(after)) < (await secretsIn(before))
    ? `${MASK} is plank's mask, and would replace the real value`
    : undefined;
}

export function masksIn(text: string): number {
  return text.split(MASK).length - 1;
}

function gutting(lost: Row[], { before, after, unseen }: Rewrite): string | undefined {
  const size = (text: string) => text.replaceAll(/\s/g, "").length;
  return unseen !== undefined && lost.length >= GUTTED.lines && size(after) < size(before) * GUTTED.share
    ? `write replaces the whole file, and this would lose ${lost.length} of its ${plural(countLines(before), "line")}`
    : undefined;
}
