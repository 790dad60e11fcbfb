import { clipLine, countLines, lineEnd, numbered } from "./lines.ts";
import { estimateTokens, headWithin, plural } from "./text.ts";
import type { Extent, ToolContext, ToolOutput } from "./tool.ts";

/** Longer lines are minified code or data, which would cost a page of tokens each. */
const LONGEST_LINE = 2000;
/** Room for the lines that say how to go on. */
const FOOTER_TOKENS = 60;

export interface Position {
  line: number;
  /** Characters of that line that were already shown. */
  column?: number;
}

export interface Page {
  text: string;
  /** `text` without the last line, if that says how to go on. */
  body: string;
  /** The lines without their numbers, if they reach the end of the text and none is cut. */
  content?: string;
  /** The lines that are shown only in part. */
  clipped?: number[];
  /** Where the next page starts, if anything is left. */
  next?: Position;
  lines: Pick<Extent, "first" | "last" | "total">;
}

/** Numbered lines of `text` within `tokens`. A line that is asked for alone is paged and not clipped. */
export function pageOf(text: string, from: Position, mostLines: number | undefined, tokens: number): Page {
  const total = countLines(text);
  let offset = 0;
  for (let line = 1; line < from.line; line++) {
    offset = lineEnd(text, offset) + 1;
  }
  const room = Math.max(FOOTER_TOKENS, tokens - FOOTER_TOKENS);
  const whole = mostLines === 1 || from.column !== undefined;
  const start = offset + (from.column ?? 0);
  const first = text.slice(start, lineEnd(text, offset));
  if (estimateTokens(whole ? first : clipLine(first, LONGEST_LINE)) > room) {
    return { ...partOfLine(first, from, room), lines: { first: from.line, last: from.line, total } };
  }
  const last = Math.min(total, from.line - 1 + (mostLines ?? Infinity));
  const rows: string[] = [];
  const clipped: number[] = [];
  for (let line = from.line, used = 0; line <= last; line++) {
    const end = lineEnd(text, offset);
    const content = line === from.line ? first : text.slice(offset, end);
    const shown = whole && line === from.line ? content : clipLine(content, LONGEST_LINE);
    used += estimateTokens(`${numbered(shown, line)}\n`);
    if (used > room && rows.length > 0) {
      break;
    }
    rows.push(numbered(shown, line));
    clipped.push(...(shown === content ? [] : [line]));
    offset = end + 1;
  }
  const next = from.line + rows.length;
  const lines = { first: from.line, last: next - 1, total };
  if (clipped.length > 0) {
    rows.push(`[To see a cut line, read it alone: start_line=${clipped[0]}, max_lines=1]`);
  }
  const body = rows.join("\n");
  if (next > total) {
    const content = clipped.length === 0 ? text.slice(start, offset - 1) : undefined;
    return { text: body, body, content, clipped, lines };
  }
  const footer = `[Lines ${from.line}-${next - 1} of ${total}. Call more, or read with start_line=${next}]`;
  return { text: `${body}\n${footer}`, body, clipped, next: { line: next }, lines };
}

function partOfLine(rest: string, { line, column = 0 }: Position, room: number): Omit<Page, "lines"> {
  const head = headWithin(rest, room);
  const left = plural(rest.length - head.length, "more character");
  const body = numbered(head, line);
  return {
    body,
    text: `${body}\n[Line ${line} has ${left}. Call more to read them]`,
    next: { line, column: column + head.length },
  };
}

/** Produces the next page, of at most `lines` lines if given. It calls `hold` again if more remains. */
export type Continuation<Next = string | ToolOutput> = (
  lines: number | undefined,
  context: ToolContext,
) => Promise<Next>;

/** Remembers where the last read or cut result stopped, for the `more` tool. */
export class Pager {
  #continuation: Continuation | undefined;
  #hasHeld = false;

  hold(continuation: Continuation | undefined): void {
    this.#continuation = continuation;
    this.#hasHeld = true;
  }

  /** Goes on as if whatever used `other` had used this pager. */
  follow(other: Pager): void {
    if (other.#hasHeld) {
      this.hold(other.#continuation);
    }
  }

  take(): Continuation | undefined {
    const continuation = this.#continuation;
    this.#continuation = undefined;
    return continuation;
  }
}
