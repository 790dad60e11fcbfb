import type { Grammar } from "../../os/syntax/grammar.ts";
import { lineEnd, lineStart } from "../../os/syntax/lines.ts";
import { bracketFault, bracketsIn } from "./brackets.ts";
import type { Fault } from "./fault.ts";
import { treeFaults } from "./tree.ts";

/** Numbers are matched so that the `'` in `1'000` opens nothing. */
const NOT_CODE =
  /\/\/(?:\\\n|.)*|\/\*[^]*?(?:\*\/|$(?![^]))|R"([^\s(]{0,16})\([^]*?\)\1"|\b\d[\w']*|"(?:\\[^]|[^"\\\n])*"|'(?:\\[^]|[^'\\\n])*'/g;
const DIRECTIVE = /^[ \t]*#[ \t]*(\w*)((?:\\\r?\n|.)*)/gm;
/** A macro, an extension or a directive, any of which may stand for anything. */
const MAY_BE_MACRO = /\b[A-Z][A-Z\d]*_\w*|\b[A-Z][A-Z\d]+\b|\b_[_A-Z]|^[ \t]*#|<<</m;

const blank = (text: string) => text.replaceAll(/[^\n]/g, " ");

/**
 * With no preprocessor, the grammar objects to much good C. So only what no macro explains counts:
 * brackets and quotes that do not pair, and a line that lacks its semicolon.
 */
export async function cFaults(home: string, grammar: Grammar, text: string): Promise<Fault[] | undefined> {
  const code = firstBranches(
    text.replaceAll(NOT_CODE, (found) => (found[0] === "/" ? blank(found) : found.replaceAll(/./g, "0"))),
  );
  const quote = code.search(/["']/);
  if (quote !== -1) {
    return [{ offset: quote, message: "this quote is never closed" }];
  }
  const bracket = bracketFault(code, bracketsIn(code));
  if (bracket !== undefined) {
    return [bracket];
  }
  const tree = await treeFaults(home, grammar, text);
  return tree?.faults.filter((fault) => lacksSemicolon(fault, text, code));
}

function lacksSemicolon({ offset, message }: Fault, text: string, code: string): boolean {
  const start = lineStart(code, offset);
  const line = code.slice(start, offset);
  const next = /^ *\n\s*(?=[\w}])/.exec(code.slice(offset, offset + 2000))?.[0];
  if (message !== 'missing ";"' || next === undefined) {
    return false;
  }
  const following = offset + next.length;
  const startsStatement = /(^|[;{}])\s*$/.test(code.slice(Math.max(0, start - 2000), start));
  // `each(item, list)` above a deeper line is a loop that a macro makes.
  const governsNext = following - lineStart(code, following) > line.search(/\S/);
  const isPlain = !MAY_BE_MACRO.test(line) && !/^[ \t]*#/m.test(text.slice(start, lineEnd(text, following)));
  return startsStatement && !governsNext && isPlain && /=|\breturn\b|^\s+[\w.>:-]+\(.*\)$/.test(line);
}

/** Blanks directives, and all but one branch of each `#if`, since two branches may open the same block. */
function firstBranches(code: string): string {
  const conditions: ("taken" | "waiting" | "done")[] = [];
  let result = "";
  const copyTo = (end: number) => {
    const piece = code.slice(result.length, end);
    result += conditions.every((state) => state === "taken") ? piece : blank(piece);
  };
  for (const { 0: whole, 1: word = "", 2: rest = "", index } of code.matchAll(DIRECTIVE)) {
    copyTo(index);
    result += blank(whole);
    if (word.startsWith("if")) {
      conditions.push(rest.trim() === "0" ? "waiting" : "taken");
    } else if (word.startsWith("el")) {
      conditions.push(conditions.pop() === "waiting" ? "taken" : "done");
    } else if (word === "endif") {
      conditions.pop();
    }
  }
  copyTo(code.length);
  return result;
}
