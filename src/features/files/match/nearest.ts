import { clipLine, numbered } from "../../../core/lines.ts";

const MOST_SHOWN_LINES = 20;
const LONGEST_LINE = 300;
const LARGEST_SCANNED_TEXT = 1_000_000;
/** Below this share of common trigrams, the best place is no more than chance. */
const LEAST_LIKENESS = 0.25;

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
