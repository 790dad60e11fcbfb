import { Failure } from "../../../core/failure.ts";
import { clipLine, lineStart, numbered } from "../../../core/lines.ts";
import { plural } from "../../../core/text.ts";
import type { Splice } from "../../../platform/files/text-file.ts";
import { type Replacement, locateJoined, locateLoosely } from "./loose.ts";

const MOST_MATCHES = 100_000;

export interface Located {
  /** One for each match. */
  splices: Splice[];
  /** False when white space or quotes had to be overlooked. */
  exact: boolean;
}

const LINE_NUMBER = /^ *(\d+)(?:\t|$)/;

const MOST_SHOWN_LINES = 20;
const LONGEST_LINE = 300;
const LARGEST_SCANNED_TEXT = 1_000_000;
/** Below this share of common trigrams, the best place is no more than chance. */
const LEAST_LIKENESS = 0.25;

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
  const loose = locateLoosely(text, edit);
  return { splices: loose.length > 0 ? loose : locateJoined(text, edit), exact: false };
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

/** The numbered lines of `text` that look most like `wanted`, if any do. */
export function nearestLines(text: string, wanted: string): string | undefined {
  const wantedLines = wanted.trim().split("\n").slice(0, MOST_SHOWN_LINES);
  const lines = text.slice(0, LARGEST_SCANNED_TEXT).replace(/\n$/, "").split("\n");
  let best = { start: -1, likeness: LEAST_LIKENESS };
  for (const [start, likeness] of likenessByStart(lines, wantedLines).entries()) {
    best = likeness > best.likeness ? { start, likeness } : best;
  }
  if (best.start === -1) {
    return undefined;
  }
  const first = Math.max(0, best.start - 1);
  const shown = lines.slice(first, best.start + wantedLines.length + 1);
  return shown.map((line, index) => numbered(clipLine(line, LONGEST_LINE), first + index + 1)).join("\n");
}

/** For each line, the share of trigrams that `wanted` has in common with the lines from there on. */
function likenessByStart(lines: string[], wanted: string[]): Float64Array {
  const wantedTrigrams = wanted.map(trigramsOf);
  const total = wantedTrigrams.reduce((sum, { size }) => sum + size, 0);
  const likeness = new Float64Array(lines.length);
  for (const [index, line] of lines.entries()) {
    const trigrams = trigramsOf(line);
    for (const [offset, other] of wantedTrigrams.slice(0, index + 1).entries()) {
      const alike = (2 * trigrams.intersection(other).size) / (trigrams.size + other.size || 1);
      const start = index - offset;
      likeness[start] = (likeness[start] ?? 0) + (alike * other.size) / total;
    }
  }
  return likeness;
}

function trigramsOf(line: string): Set<string> {
  const padded = ` ${line.slice(0, LONGEST_LINE).trim().toLowerCase()} `;
  return new Set(Array.from({ length: padded.length - 2 }, (_, start) => padded.slice(start, start + 3)));
}
