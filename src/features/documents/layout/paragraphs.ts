import { type Piece, UNSPACED, asLine, isRightToLeft, quantile } from "./piece.ts";

const BULLET = /^(?:[•◦▪▫‣●○■□►➢]\s*|[-–*·∙]\s+)/u;
export const LIST_MARKER = new RegExp(
  String.raw`${BULLET.source}|^\(?(?:\d{1,3}|[a-z]|[ivx]{1,4})[.)]\s`,
  "u",
);
const LEADER = /(?:\s?\.){5,}\s?/g;
const LONGEST_HEADING = 150;
const DEEPEST_INDENT = 40;

export interface Block {
  kind: "heading" | "paragraph" | "item" | "code";
  text: string;
  /** Its last line reaches the margin, so it may go on in the next column. */
  open: boolean;
}

/** A line whose `left` is where reading starts, even if that is on the right. */
interface Line extends Piece {
  /** It has gaps wider than spaces. */
  scattered: boolean;
}

/** Joins a line to the one that it wrapped from, taking out a hyphen that only broke a word. */
export function joinLines(first: string, second: string): string {
  const ending = first.slice(-3);
  if (/\p{L}-$/u.test(ending) && second !== "") {
    const isCompound = /\p{L}-\p{L}+-$/u.test(first.slice(-30)) || /^\p{L}+-\p{L}/u.test(second);
    return (/^\p{Ll}/u.test(second) && !isCompound ? first.slice(0, -1) : first) + second;
  }
  const isUnspaced = UNSPACED.test(ending.slice(-1)) && UNSPACED.test(second.charAt(0));
  return first === "" || second === "" || isUnspaced ? first + second : `${first} ${second}`;
}

/** The headings, paragraphs, list items and code in one column. */
export function intoBlocks(rows: Piece[][], bodySize: number): Block[] {
  const lines = linesOf(rows);
  const steps = lines
    .slice(1)
    .map((line, index) => (line.baseline - (lines[index]?.baseline ?? 0)) / line.size);
  const leading = steps.length < 3 ? 1.3 : Math.min(2.2, Math.max(1.1, quantile(steps, 0.25)));
  const margin = quantile(
    lines.map((line) => line.right),
    0.9,
  );
  const groups: Line[][] = [];
  for (const line of lines) {
    const group = groups.at(-1);
    if (group && belongs(group, line, leading, margin)) {
      group.push(line);
    } else {
      groups.push([line]);
    }
  }
  const indents: number[] = [];
  return groups.map((group) => blockOf(group, bodySize, margin, indents));
}

function linesOf(rows: Piece[][]): Line[] {
  const lines = rows.map((row) => ({ ...asLine(row), scattered: row.length > 2 }));
  const isMirrored = isRightToLeft(lines.map(({ text }) => text).join(""));
  return isMirrored ? lines.map((line) => ({ ...line, left: -line.right, right: -line.left })) : lines;
}

/** Whether the first word of `next` would not have fitted on `line`. */
function wraps(line: Line, next: Line, margin: number): boolean {
  const word = UNSPACED.test(next.text.charAt(0)) ? 1 : (next.text.split(" ", 1)[0]?.length ?? 0);
  const needed = ((word + 1) * (next.right - next.left)) / next.text.length + line.size * 1.5;
  const isLong = line.right - line.left > line.size * 8;
  const isCentred =
    line.left - next.left > line.size * 0.4 &&
    Math.abs(line.left + line.right - next.left - next.right) < line.size * 0.2 &&
    line.right - line.left < line.size * 15;
  const isEntry = /(\. ?){5}\s*\S+$|, \d+(–\d+)?$/.test(line.text) && !/^\p{Ll}/u.test(next.text);
  return (
    /\p{L}-$/u.test(line.text.slice(-2)) || (isLong && !isEntry && !isCentred && line.right + needed > margin)
  );
}

function belongs(group: Line[], line: Line, leading: number, margin: number): boolean {
  const [first = line] = group;
  const last = group.at(-1) ?? line;
  const step = (line.baseline - last.baseline) / line.size;
  if (first.fixed && line.fixed) {
    return step < leading * 3.5;
  }
  const isWrapped = wraps(last, line, margin);
  const isNewStyle =
    Math.abs(line.size / last.size - 1) > 0.12 || last.fixed !== line.fixed || last.bold !== line.bold;
  const isItem =
    LIST_MARKER.test(line.text) && (!isWrapped || LIST_MARKER.test(first.text) || /^[•◦▪●]/.test(line.text));
  const isIndented =
    line.left - last.left > line.size * 0.8 && /[.!?:]$/.test(last.text) && !LIST_MARKER.test(last.text);
  const carriesOn = isWrapped && /^\p{Ll}/u.test(line.text) && line.size > last.size * 0.85;
  return step < leading * 1.25 && !isItem && !isIndented && (!isNewStyle || carriesOn);
}

/** `indents` holds where each level of the list so far starts. */
function blockOf(group: Line[], bodySize: number, margin: number, indents: number[]): Block {
  const [first] = group;
  if (first === undefined || (group.length > 1 && group.every((line) => line.fixed))) {
    return { kind: "code", text: codeOf(group), open: false };
  }
  const text = proseOf(group, margin);
  const level = headingLevel(group, text, bodySize);
  const isItem = level === undefined && LIST_MARKER.test(text);
  const outer = isItem ? indents.filter((left) => left < first.left - first.size * 0.8) : [];
  indents.splice(0, Infinity, ...outer, ...(isItem ? [first.left] : []));
  if (level !== undefined) {
    return { kind: "heading", text: `${"#".repeat(level)} ${text.replaceAll("\n", " ")}`, open: false };
  }
  const open = (group.at(-1)?.right ?? 0) > margin - first.size * 4 && !/[.!?:]$/.test(text);
  return isItem
    ? { kind: "item", text: "  ".repeat(outer.length) + text.replace(BULLET, "- "), open }
    : { kind: "paragraph", text, open };
}

function proseOf(group: Line[], margin: number): string {
  let text = "";
  for (const [index, line] of group.entries()) {
    const previous = group[index - 1];
    const isBroken =
      previous &&
      (!wraps(previous, line, margin) ||
        (previous.scattered && line.scattered && !/^\p{Ll}/u.test(line.text)));
    text = isBroken ? `${text}\n${line.text}` : joinLines(text, line.text);
  }
  return text.replaceAll(LEADER, " … ");
}

function headingLevel(group: Line[], text: string, bodySize: number): number | undefined {
  const scale = Math.min(...group.map((line) => line.size)) / bodySize;
  if (group.length > 3 || text.length > LONGEST_HEADING || !/\p{L}{2}/u.test(text) || BULLET.test(text)) {
    return undefined;
  }
  if (scale >= 1.15) {
    return scale >= 1.6 ? 1 : scale >= 1.3 ? 2 : 3;
  }
  return scale > 0.95 && group.every((line) => line.bold) && !/[.,;]$/.test(text) ? 4 : undefined;
}

function codeOf(group: Line[]): string {
  const edge = quantile(
    group.map((line) => line.left),
    0,
  );
  const lines = group.map(
    ({ left, size, text }) =>
      " ".repeat(Math.min(DEEPEST_INDENT, Math.round((left - edge) / (size * 0.57)))) + text,
  );
  const fence = lines.some((line) => line.includes("```")) ? "~~~~" : "```";
  return [fence, ...lines, fence].join("\n");
}
