import type { Continuation } from "../../core/pager.ts";
import { estimateTokens, headWithin, plural } from "../../core/text.ts";

/** Room for the line that says how to go on. */
const FOOTER_TOKENS = 32;
/** So that a page moves on even in a tiny window. */
const FEWEST_TOKENS = 16;

/** Shows `text` from its start, one result at a time, each under `heading`. */
export function pagesOfText(heading: string, text: string, mostCharacters: number): Continuation {
  return async (lines, { resultTokens, turn }) => {
    const room = Math.max(FEWEST_TOKENS, resultTokens - estimateTokens(heading) - FOOTER_TOKENS);
    const page = openingOf(text, room, mostCharacters, lines);
    const rest = text.slice(page.length);
    turn.pager.hold(rest === "" ? undefined : pagesOfText(heading, rest, mostCharacters));
    const footer = `\n[${plural(rest.length, "more character")}. Call more to read them]`;
    return heading + page + (rest === "" ? "" : footer);
  };
}

function openingOf(text: string, tokens: number, mostCharacters: number, lines: number | undefined): string {
  const fitting = Array.from(headWithin(text, tokens)).slice(0, mostCharacters).join("");
  const lineEnd = fitting.lastIndexOf("\n") + 1;
  const endsAtLine = fitting.length < text.length && lineEnd > fitting.length / 2;
  return (endsAtLine ? fitting.slice(0, lineEnd) : fitting).split(/(?<=\n)/, lines).join("");
}
