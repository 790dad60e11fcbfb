import { lineEnd, lineStart } from "../../core/lines.ts";
import type { Grammar } from "../../platform/syntax/grammar.ts";
import {
  type Fault,
  bracketFault,
  bracketsIn,
  firstBranches,
  maskLiterals,
  treeFaults,
  unclosedLiteral,
} from "./tree.ts";

/**
 * Numbers are matched so that the `'` in `1'000` opens nothing. What is never closed matches too, and sets
 * `open`: were it to fail, it would be scanned again from each quote in it.
 */
const NOT_CODE = new RegExp(
  [
    /\/\/(?:\\\n|.)*/,
    /\b\d[\w']*/,
    /\/\*[^]*?(?:\*\/|(?<open>$))/,
    /R"(?<tag>[^\s(]{0,16})\([^]*?(?:\)\k<tag>"|(?<open>$))/,
    /"(?:\\[^]|[^"\\\n])*(?:"|(?<open>))/,
    /'(?:\\[^]|[^'\\\n])*(?:'|(?<open>))/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "g",
);
/** A macro, an extension or a directive, any of which may stand for anything. */
const MAY_BE_MACRO = /\b[A-Z][A-Z\d]*_\w*|\b[A-Z][A-Z\d]+\b|\b_[_A-Z]|^[ \t]*#|<<</m;

/**
 * With no preprocessor, the grammar objects to much good C. So only what no macro explains counts:
 * brackets and quotes that do not pair, and a line that lacks its semicolon.
 */
export async function cFaults(home: string, grammar: Grammar, text: string): Promise<Fault[] | undefined> {
  const code = firstBranches(maskLiterals(text, NOT_CODE, "/"));
  const open = unclosedLiteral(code, text, "/");
  if (open !== undefined) {
    return [open];
  }
  const bracket = bracketFault(code, bracketsIn(code));
  if (bracket !== undefined) {
    return [bracket];
  }
  // Most files have no such line, and then the grammar need not be loaded.
  const lineEnds = [...code.matchAll(/[\w)\]](?= *\n)/g)].map(({ index }) => index + 1);
  const suspects = lineEnds.filter((offset) => seemsUnended(offset, text, code));
  const tree = suspects.length === 0 ? { faults: [] } : await treeFaults(home, grammar, text);
  const isDoubted = (suspect: number) =>
    tree?.faults.some(
      ({ offset, end = offset }) => offset <= lineEnd(text, suspect + 1) && end >= lineStart(text, suspect),
    );
  return tree && suspects.filter(isDoubted).map((offset) => ({ offset, message: 'missing ";"' }));
}

/** Whether the line that ends at `offset` reads like a whole statement, with another after it. */
function seemsUnended(offset: number, text: string, code: string): boolean {
  const start = lineStart(code, offset);
  const line = code.slice(start, offset);
  const next = /^ *\n\s*(?=[\w}])/.exec(code.slice(offset, offset + 2000))?.[0];
  if (next === undefined || line.length > 500 || bracketFault(line, bracketsIn(line)) !== undefined) {
    return false;
  }
  const following = offset + next.length;
  const above = code.slice(Math.max(0, start - 2000), start).trimEnd();
  // The last item of an enum or an initialiser needs no semicolon.
  const startsStatement =
    /[;}]$/.test(above) || (above.endsWith("{") && /(\)|else|do|const)\s*\{$/.test(above.slice(-80)));
  // `each(item, list)` above a deeper line is a loop that a macro makes.
  const governsNext = following - lineStart(code, following) > line.search(/\S/);
  const isPlain = !MAY_BE_MACRO.test(line) && !/^[ \t]*#/m.test(text.slice(start, lineEnd(text, following)));
  const isHeader = /^\s*(if|else|for|while|switch|template)\b/.test(line);
  return (
    startsStatement && !governsNext && isPlain && !isHeader && /=|\breturn\b|^\s+[\w.>:-]+\(.*\)$/.test(line)
  );
}
