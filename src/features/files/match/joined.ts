import type { Splice } from "../../../platform/files/splices.ts";
import { type Replacement, TOKENS, WORD, isWord } from "./loose.ts";

const LINE_BREAK = "[^\\S\\n]*\\n\\s*";
const LONGEST_JOINED_TEXT = 2000;
/** Enough to report that a match is ambiguous. */
const MOST_MATCHES = 2;

/**
 * The places where `old` is several of the text's lines, run together. Only the words that `new` changes are
 * replaced, and they must lie within one line, so the text keeps its layout.
 */
export function locateJoined(text: string, edit: Replacement): Splice[] {
  const [old, fresh] = [edit.old, edit.new].map((side) => side.trim().match(TOKENS) ?? []);
  if (!old || !fresh || edit.old.length > LONGEST_JOINED_TEXT || [...old, ...fresh].join("").includes("\n")) {
    return [];
  }
  const start = sharedLength(old, fresh);
  const shared = sharedLength(old.slice(start).toReversed(), fresh.slice(start).toReversed());
  const end = old.length - shared;
  if (start === end) {
    return [];
  }
  // Lines may have been joined with no space, as in `{"key"`.
  // There is one way only to match each gap, or a near miss would try every combination of them.
  const gapBefore = (index: number) =>
    old[index - 1]?.trim() && old[index]?.trim() ? `(?:${LINE_BREAK})?` : "";
  const kept = old.map((token, index) => gapBefore(index) + breakable(token));
  const parts = [
    isWord(old[0]) ? `(?<!${WORD})` : "",
    ...kept.slice(0, start),
    `${gapBefore(start)}(${RegExp.escape(old.slice(start, end).join(""))})`,
    ...kept.slice(end),
    isWord(old.at(-1)) ? `(?!${WORD})` : "",
  ];
  const replacement = fresh.slice(start, fresh.length - shared).join("");
  // As a lookahead, so that matches which overlap are found too.
  const matches = text.matchAll(new RegExp(`(?=${parts.join("")})`, "gud")).take(MOST_MATCHES);
  return [...matches].flatMap(({ indices }) => {
    const changed = indices?.[1];
    return changed ? [{ start: changed[0], end: changed[1], text: replacement }] : [];
  });
}

function sharedLength(left: string[], right: string[]): number {
  const different = left.findIndex((token, index) => token !== right[index]);
  return different === -1 ? left.length : different;
}

function breakable(token: string): string {
  return token.trim() === "" ? `(?:${RegExp.escape(token)}|${LINE_BREAK})` : RegExp.escape(token);
}
