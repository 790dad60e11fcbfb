import { clipText, estimateTokens, plural } from "../../../core/text.ts";
import { printableName } from "../../files/search/ripgrep.ts";
import type { Answer, Hit, Location } from "./project-index.ts";
import { queryTerms } from "./terms.ts";

/** An excerpt with less room than this is left out rather than shortened further. */
const SMALLEST_EXCERPT_BYTES = 300;
const LONGEST_SHOWN_LINE = 200;
const LONGEST_NAME = 80;

export interface Room {
  tokens: number;
  bytes: number;
}

/** The whole text is within `room`. Excerpts are shortened first, and then the last results are left out. */
export function describeAnswer(answer: Answer, query: string, room: Room): string {
  const fits = (text: string) => estimateTokens(text) <= room.tokens && Buffer.byteLength(text) <= room.bytes;
  const terms = queryTerms(query);
  let count = answer.hits.length;
  let excerptBytes = Math.min(room.bytes, 4000);
  let text = layOut(answer, terms, count, excerptBytes);
  while (!fits(text) && count > 0) {
    if (excerptBytes > SMALLEST_EXCERPT_BYTES) {
      excerptBytes *= 0.75;
    } else {
      count -= 1;
    }
    text = layOut(answer, terms, count, excerptBytes);
  }
  while (!fits(text)) {
    text = text.slice(0, Math.floor(text.length * 0.9)).toWellFormed();
  }
  return text;
}

function layOut(answer: Answer, terms: string[], count: number, excerptBytes: number): string {
  const { status, ranking, notes, hits, related } = answer;
  const method = ranking === undefined || ranking === "both" ? "" : ` (${ranking} only)`;
  const leftOut = hits.length - count;
  const uses = related.map(describeLocation);
  return [
    [`status: ${status}${method}`, ...notes].join("\n"),
    ...hits.slice(0, count).map((hit) => `${describeLocation(hit)}\n${excerpt(hit, terms, excerptBytes)}`),
    ...(leftOut > 0 ? [`[${plural(leftOut, "more result")} left out to fit]`] : []),
    ...(leftOut === 0 && uses.length > 0 ? [["Related code, matched by name:", ...uses].join("\n")] : []),
  ].join("\n\n");
}

export function describeLocation({ path, startLine, endLine, name }: Location): string {
  return `${printableName(path)}:${startLine}-${endLine} ${clipText(name.replaceAll(/\s+/g, " "), LONGEST_NAME)}`.trimEnd();
}

/** The whole chunk if it fits, and otherwise the run of its lines that holds most of the query's terms. */
function excerpt({ text, startLine }: Hit, terms: string[], bytes: number): string {
  if (Buffer.byteLength(text) <= bytes) {
    return text;
  }
  const lines = text.split("\n").map((line) => clipText(line, LONGEST_SHOWN_LINE));
  const [first, end] = bestRun(lines, terms, bytes);
  const shown = `[shortened to lines ${startLine + first}-${startLine + end - 1}]`;
  return [shown, ...lines.slice(first, end)].join("\n");
}

function bestRun(lines: string[], terms: string[], bytes: number): [first: number, end: number] {
  const sizes = lines.map((line) => Buffer.byteLength(line) + 1);
  const worth = lines.map((line) => line.toLowerCase()).map((line) => countTerms(line, terms));
  let best = { first: 0, end: 1, worth: -1 };
  for (let first = 0; first < lines.length; first++) {
    const run = { first, end: first + 1, worth: worth[first] ?? 0 };
    let room = bytes - (sizes[first] ?? 0);
    while ((sizes[run.end] ?? Infinity) <= room) {
      room -= sizes[run.end] ?? 0;
      run.worth += worth[run.end] ?? 0;
      run.end += 1;
    }
    best = run.worth > best.worth ? run : best;
  }
  return [best.first, best.end];
}

function countTerms(line: string, terms: string[]): number {
  return terms.filter((term) => line.includes(term)).length;
}
