import type { Fault } from "./fault.ts";

/**
 * Overwrites what `pattern` matches, so that offsets stay: a comment with spaces, and a string with digits.
 * Line breaks go too, since one inside a comment does not end a `#define`.
 * A match that sets the group `open` is left starting with a quote.
 */
export function maskLiterals(text: string, pattern: RegExp, commentStart: string): string {
  let code = "";
  for (const { 0: found, index, groups } of text.matchAll(pattern)) {
    const mask = (found.startsWith(commentStart) ? " " : "0").repeat(found.length);
    code += text.slice(code.length, index) + (groups?.open === undefined ? mask : `"${mask.slice(1)}`);
  }
  return code + text.slice(code.length);
}

export function unclosedLiteral(code: string, text: string, commentStart: string): Fault | undefined {
  const offset = code.indexOf('"');
  const kind = text[offset] === commentStart ? "comment" : "string";
  return offset === -1 ? undefined : { offset, message: `this ${kind} is never closed` };
}
