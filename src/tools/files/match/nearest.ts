import { clipLine } from "../../../os/files/diff.ts";
import { numbered } from "../lines.ts";

const MOST_SHOWN_LINES = 20;
const LONGEST_LINE = 300;
const LARGEST_SCANNED_TEXT = 4_000_000;
/** Below this share of common trigrams, the best place is no more than chance. */
const LEAST_LIKENESS = 0.25;

/** The numbered lines of `text` that look most like `wanted`, if any do. */
export function nearestLines(text: string, wanted: string): string | undefined {
  const wantedLines = wanted.trim().split("\n").slice(0, MOST_SHOWN_LINES);
  const wantedTrigrams = wantedLines.flatMap(trigramsOf);
  const known = new Set(wantedTrigrams);
  const lines = text.slice(0, LARGEST_SCANNED_TEXT).replace(/\n$/, "").split("\n");
  const counts = lines.map(trigramsOf).map((trigrams) => ({
    all: trigrams.length,
    shared: trigrams.filter((trigram) => known.has(trigram)).length,
  }));
  let best = { start: -1, likeness: LEAST_LIKENESS };
  for (let start = 0; start < lines.length; start++) {
    const window = counts.slice(start, start + wantedLines.length);
    const sum = (key: "all" | "shared") => window.reduce((total, count) => total + count[key], 0);
    const likeness =
      (2 * Math.min(sum("shared"), wantedTrigrams.length)) / (sum("all") + wantedTrigrams.length);
    best = likeness > best.likeness ? { start, likeness } : best;
  }
  if (best.start === -1) {
    return undefined;
  }
  const first = Math.max(0, best.start - 1);
  const shown = lines.slice(first, best.start + wantedLines.length + 1);
  return shown.map((line, index) => numbered(clipLine(line, LONGEST_LINE), first + index + 1)).join("\n");
}

function trigramsOf(line: string): string[] {
  const padded = ` ${line.slice(0, LONGEST_LINE).trim().toLowerCase()} `;
  return Array.from({ length: padded.length - 2 }, (_, start) => padded.slice(start, start + 3));
}
