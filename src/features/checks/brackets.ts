import { lineStart } from "../../core/lines.ts";

const CLOSERS: Record<string, string> = { "(": ")", "[": "]", "{": "}" };

/** Something that a parser objects to. Offsets are into text with LF line endings. */
export interface Fault {
  offset: number;
  /** Where the text in doubt ends, when that is more than a token. */
  end?: number;
  message: string;
}

export function bracketsIn(code: string): number[] {
  return [...code.matchAll(/[()[\]{}]/g)].map(({ index }) => index);
}

/**
 * The bracket that has no partner, given the offsets of all that are code. Counting alone would blame the
 * outermost block or the file's last line, so a pair that is out of line with each other is preferred.
 */
export function bracketFault(text: string, offsets: number[]): Fault | undefined {
  const open: number[] = [];
  let tooShallow: number | undefined;
  let tooDeep: number | undefined;
  for (const offset of offsets) {
    const bracket = text.charAt(offset);
    if (bracket in CLOSERS) {
      open.push(offset);
      continue;
    }
    const opener = open.pop();
    if (opener === undefined) {
      return unopened(text, tooDeep ?? offset, offset);
    }
    if (CLOSERS[text.charAt(opener)] !== bracket) {
      const isSurplus = surplus(text, offsets, bracket) > 0;
      return isSurplus
        ? unopened(text, bracket === "}" ? (tooDeep ?? offset) : offset, offset)
        : unclosed(text, text[opener] === "{" ? (tooShallow ?? opener) : opener, offset);
    }
    // A slip puts every block around it out of line too, so one inside a block that lines up is only style.
    const shift = bracket === "}" ? misalignment(text, opener, offset) : undefined;
    if (shift === 0) {
      tooShallow = (tooShallow ?? 0) > opener ? undefined : tooShallow;
      tooDeep = (tooDeep ?? 0) > opener ? undefined : tooDeep;
    } else if (shift !== undefined && shift < 0) {
      tooShallow = tooShallow !== undefined && tooShallow > opener ? tooShallow : opener;
    } else if (shift !== undefined) {
      tooDeep = offset;
    }
  }
  const last = open.pop();
  if (last === undefined) {
    return undefined;
  }
  const inner = text[last] === "{" && tooShallow !== undefined && tooShallow > last ? tooShallow : last;
  return unclosed(text, inner, text.length);
}

function unclosed(text: string, offset: number, end: number): Fault {
  return { offset, end, message: `"${text.charAt(offset)}" is never closed` };
}

function unopened(text: string, offset: number, end: number): Fault {
  return { offset, end, message: `unmatched "${text.charAt(offset)}"` };
}

function surplus(text: string, offsets: number[], closer: string): number {
  const count = (matches: (bracket: string) => boolean) =>
    offsets.filter((offset) => matches(text.charAt(offset))).length;
  return count((bracket) => bracket === closer) - count((bracket) => CLOSERS[bracket] === closer);
}

/** How much deeper than its opener's line a closer stands. Undefined unless it begins a line. */
function misalignment(text: string, opener: number, closer: number): number | undefined {
  let start = closer;
  while (text[start - 1] === " " || text[start - 1] === "\t") {
    start -= 1;
  }
  if (text[start - 1] !== "\n") {
    return undefined;
  }
  const openerLine = text.slice(lineStart(text, opener), opener + 1);
  return closer - start - openerLine.search(/[^ \t]/);
}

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
