import { z } from "zod";
import { Failure } from "../core/failure.ts";
import type { Continuation, Pager } from "../core/page.ts";
import { estimateTokens, headWithin, plural } from "../core/text.ts";
import { declareTool, defineTool } from "../core/tool.ts";
import { splitEnds, toLineEnd } from "../core/truncate.ts";

const MOST_RESULT_TOKENS = 12_000;
/** Room for the line that says what was left out. */
const MARKER_TOKENS = 32;

const MORE = declareTool("more", { kind: "read", plumbing: true });

export function resultTokenLimit(contextWindow: number): number {
  return Math.min(MOST_RESULT_TOKENS, Math.floor(contextWindow / 8));
}

/** Keeps the head and tail of a long result, and leaves the middle for the `more` tool. */
export function capResult(text: string, tokens: number, pager: Pager): string {
  if (estimateTokens(text) <= tokens) {
    return text;
  }
  const { head, middle, tail } = splitEnds(text, tokens - MARKER_TOKENS, { wholeLines: true });
  pager.hold(pagesOf(middle, pager));
  return `${head}${leftOut(head, middle)}\n${tail}`;
}

function pagesOf(text: string, pager: Pager): Continuation {
  return async (lines, { resultTokens }) => {
    const fitting = headWithin(text, resultTokens - MARKER_TOKENS);
    const page = firstLines(fitting === text ? text : toLineEnd(fitting), lines);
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

export const moreTool = defineTool({
  name: MORE,
  description: "Continue the last read or cut result.",
  args: z.object({ count: z.int().min(1).optional().describe("Lines") }),
  example: {},
  // It shows only what the gate already let an earlier call read.
  effects: () => [],
  async run({ count }, context) {
    const continuation = context.turn.pager.take();
    if (continuation === undefined) {
      throw new Failure("there is nothing to continue. Use read with start_line to see part of a file.");
    }
    const next = await continuation(count, context);
    return typeof next === "string" ? { text: next } : next;
  },
});
