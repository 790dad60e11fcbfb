import { clipLine, numbered } from "../../../core/lines.ts";

const MOST_SHOWN_LINES = 20;
const LONGEST_LINE = 300;
const LARGEST_SCANNED_TEXT = 1_000_000;
/** Below this share of common trigrams, the best place is no more than chance. */
const LEAST_LIKENESS = 0.25;
const MOST_COMPARED_LINES = 2000;

interface Difference {
  /** Of the file's line. */
  index: number;
  /** The line that was wanted there. Undefined if the file's line was left out. */
  wanted?: string;
}

/** The numbered lines of `text` that look most like `wanted`, if any do, and the first in which the two differ. */
export function nearestLines(text: string, wanted: string): string | undefined {
  const wantedLines = wanted.trim().split("\n", MOST_COMPARED_LINES);
  const opening = wantedLines.slice(0, MOST_SHOWN_LINES);
  const lines = text.slice(0, LARGEST_SCANNED_TEXT).replace(/\n$/, "").split("\n");
  let best = { start: -1, likeness: LEAST_LIKENESS };
  for (const [start, likeness] of likenessByStart(lines, opening).entries()) {
    best = likeness > best.likeness ? { start, likeness } : best;
  }
  if (best.start === -1) {
    return undefined;
  }
  const difference = firstDifference(lines, wantedLines, best.start);
  const { index = best.start } = difference ?? {};
  const start =
    index >= best.start + opening.length
      ? index - Math.floor(opening.length / 2)
      : Math.min(best.start, index);
  const first = Math.max(0, start - 1);
  const shown = lines.slice(first, start + opening.length + 1);
  const rows = shown.map((line, offset) => numbered(clipLine(line, LONGEST_LINE), first + offset + 1));
  return [...rows, ...(difference ? [describe(difference)] : [])].join("\n");
}

function describe({ index, wanted }: Difference): string {
  return wanted === undefined
    ? `[You left out line ${index + 1}]`
    : `[The first difference is at line ${index + 1}, where you have: ${clipLine(wanted, LONGEST_LINE)}]`;
}

/** Undefined if no line is the same, since then all of them differ. White space does not count. */
function firstDifference(lines: string[], wanted: string[], near: number): Difference | undefined {
  const squeeze = (line: string) => line.replaceAll(/\s/g, "");
  const filled = wanted.map((line) => line.trim()).filter(Boolean);
  // Lines that were left out or made up shift the best start.
  const from = Math.max(0, near - MOST_SHOWN_LINES);
  const rows = lines
    .slice(from, near + wanted.length + MOST_SHOWN_LINES)
    .map((line, offset) => ({ index: from + offset, text: squeeze(line) }))
    .filter(({ text }) => text !== "");
  // The first line may be the end of one of the file's, and the last the start of one.
  const fits = (row: number, line: number) => {
    const [actual, text] = [rows[row]?.text, squeeze(filled[line] ?? "")];
    return line === 0
      ? actual?.endsWith(text)
      : line === filled.length - 1
        ? actual?.startsWith(text)
        : actual === text;
  };
  const agreement = (start: number) => filled.filter((_, line) => fits(start + line, line)).length;
  const runFrom = (start: number) => filled.findIndex((_, line) => !fits(start + line, line));
  const [start] = [...rows.keys()]
    .slice(0, 2 * MOST_SHOWN_LINES)
    .filter((row) => agreement(row) > 0)
    .sort((left, right) => runFrom(right) - runFrom(left) || agreement(right) - agreement(left));
  const line = start === undefined ? -1 : runFrom(start);
  const row = (start ?? 0) + line;
  const index = rows[row]?.index;
  if (line === -1 || index === undefined) {
    return undefined;
  }
  const comesLater =
    line > 0 && /\w/.test(filled[line] ?? "") && rows.some((_, later) => later > row && fits(later, line));
  return { index, wanted: comesLater ? undefined : filled[line] };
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
