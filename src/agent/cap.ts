import type { Continuation, Pager } from "../core/pager.ts";
import { estimateTokens, headWithin, plural, tailWithin } from "../core/text.ts";

const MOST_RESULT_TOKENS = 12_000;
/** Room for the line that says what was left out. */
const MARKER_TOKENS = 32;

export function resultTokenLimit(contextWindow: number): number {
  return Math.min(MOST_RESULT_TOKENS, Math.floor(contextWindow / 8));
}

/** Keeps the head and tail of a long result, and leaves the middle for the `more` tool. */
export function capResult(text: string, tokens: number, pager: Pager): string {
  if (estimateTokens(text) <= tokens) {
    return text;
  }
  const half = (tokens - MARKER_TOKENS) / 2;
  const head = wholeLinesAtStart(headWithin(text, half));
  const tail = wholeLinesAtEnd(tailWithin(text, half));
  const middle = text.slice(head.length, text.length - tail.length);
  pager.hold(pagesOf(middle, pager));
  return `${head}${leftOut(head, middle)}\n${tail}`;
}

function pagesOf(text: string, pager: Pager): Continuation {
  return async (lines, { resultTokens }) => {
    const fitting = headWithin(text, resultTokens - MARKER_TOKENS);
    const page = firstLines(fitting === text ? text : wholeLinesAtStart(fitting), lines);
    const rest = text.slice(page.length);
    if (rest === "") {
      return page;
    }
    pager.hold(pagesOf(rest, pager));
    return page + leftOut(page, rest);
  };
}

function leftOut(before: string, text: string): string {
  const lineBreak = before.endsWith("\n") ? "" : "\n";
  return `${lineBreak}[${plural(text.length, "character")} left out; call more to read them]`;
}

function firstLines(text: string, count: number | undefined): string {
  return text.split(/(?<=\n)/, count).join("");
}

/** A line is cut only when ending at a line break would waste over half of the room. */
function wholeLinesAtStart(text: string): string {
  const end = text.lastIndexOf("\n") + 1;
  return end > text.length / 2 ? text.slice(0, end) : text;
}

function wholeLinesAtEnd(text: string): string {
  const start = text.indexOf("\n") + 1;
  return start < text.length / 2 ? text.slice(start) : text;
}
