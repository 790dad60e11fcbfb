import type { Node } from "web-tree-sitter";
import { lineStart } from "../../core/lines.ts";
import type { Grammar } from "../../platform/syntax/grammar.ts";
import { withTree } from "../../platform/syntax/parser.ts";

/** The model waits for the check, so it gets less time than an outline does. */
const DEADLINE_MS = 1000;
const MOST_FAULTS = 500;
/** Each ends with its bracket. */
const BRACKET_TOKENS = ["(", ")", "[", "]", "{", "}", "#{", "#[", "${"];

interface TreeFaults {
  faults: Fault[];
  bracket: Fault | undefined;
}

const blank = (found: string) => " ".repeat(found.length);
const plainName = (found: string) => "x".repeat(found.length);

/** Square brackets, up to three deep. */
const SQUARE = String.raw`\[(?:[^[\]]|\[(?:[^[\]]|\[[^[\]]{0,200}\]){0,200}\]){1,500}\]`;

const GAPS: Partial<Record<Grammar, Gap[]>> = {
  go: [
    // `new` of a value. Of a type that could be no value, it stays.
    [/\bnew(?=\((?![*(]*(?:\[|(?:map|chan|<-chan|func|struct|interface)\b)))/g, plainName],
    [/\bnew(?=\([\w[\].*]+(?<!struct|interface)\{)/g, plainName],
    // A method's own type parameters.
    [new RegExp(String.raw`(?=\[)(?<=^func \([^()\n]{1,200}\) \w+)${SQUARE}`, "gm"), blank],
  ],
  python: [
    // Type parameters, which may have defaults.
    [new RegExp(String.raw`(?=\[)(?<=\b(?:def|class|type) \w+)${SQUARE}`, "g"), blank],
    [/\blazy (?:import|from)\b/g, (found) => found.slice("lazy ".length).padEnd(found.length)],
    [/(?<=(?:=|\breturn|\bin) )\*(?=[[(])/g, blank],
  ],
  rust: [
    [/\b(?:safe(?= fn )|(?:un)?safe(?= static ))/g, blank],
    [/\b(?:try|str)(?=!)/g, plainName],
    // It may stand before a field of a pattern.
    [/#\[cfg\([^[\]\n]{1,200}\)\]/g, blank],
  ],
  java: [
    [/(?<=\bimport )module(?= )|(?<=\bcase )final(?= )/g, blank],
    // Statements may come before the call of another constructor.
    [/(?<!\.)\b(?:super|this)(?=\()/g, plainName],
    // Several unnamed patterns in one case, and a record's pattern with a qualified name.
    [/(?<=\bcase )(?:[\w.<>?]+ _,\s+)+/g, blank],
    [/(?<=\b(?:case|instanceof) )\w+(?:\.\w+)+(?=\()/g, plainName],
  ],
  "c-sharp": [
    // An empty collection expression.
    [/(?=\[)(?<=(?:[=(,:[]|=>|\s\?|\?\?|\b(?:return|in))\s{0,80})\[\]/g, () => "00"],
    [/\bparams(?= )|, allows ref struct\b|\bwhere \w+ : allows ref struct\b/g, blank],
    // It may be assigned to.
    [/\?(?=\.[A-Za-z_])/g, blank],
    [
      /\bextension(?:<[\w, ]+>)?\([^()\n]+\)(?=\s*(?:\{|where\b))/g,
      (found) => "class x".padEnd(found.length),
    ],
  ],
  php: [
    [/\b(?:private|protected)\(set\)/g, (found) => "readonly".padEnd(found.length)],
    [/\(void\)/g, blank],
    [/\bclone(?=\()/g, plainName],
  ],
};

const DIRECTIVE = /^[ \t]*#[ \t]*(\w*)((?:\\\r?\n|.)*)/gm;

const blankLines = (text: string) => text.replaceAll(/[^\n]/g, " ");

/** Good code that a grammar rejects, and what to read in its place, of the same length. */
type Gap = [pattern: RegExp, standIn: (found: string) => string];

/** Undefined when parsing gave up. */
export function treeFaults(home: string, grammar: Grammar, text: string): Promise<TreeFaults | undefined> {
  // Some grammars need a line break to end the last statement.
  const source = { grammar, text: `${text}\n`, deadlineMs: DEADLINE_MS };
  return withTree(home, source, (root) => {
    const tokens = root.hasError ? root.descendantsOfType(BRACKET_TOKENS) : [];
    const brackets = tokens.filter((token) => !token.isMissing).map((token) => token.endIndex - 1);
    const real = brackets.filter((offset) => "()[]{}".includes(text[offset] ?? " "));
    const bracket = countsDiffer(text) ? bracketFault(text, real) : undefined;
    return { faults: innermostErrors(root).map(describe), bracket };
  });
}

/** Recovery may misread a string as code, so the tree alone is no proof of a lost bracket. */
function countsDiffer(text: string): boolean {
  const count = (bracket: string) => text.split(bracket).length;
  return count("(") !== count(")") || count("[") !== count("]") || count("{") !== count("}");
}

/** An error that holds another says less about where the trouble is. */
function innermostErrors(root: Node): Node[] {
  const found: Node[] = [];
  const pending = root.hasError ? [root] : [];
  for (let node = pending.pop(); node && found.length < MOST_FAULTS; node = pending.pop()) {
    const faulty = node.children.filter((child) => child.hasError || child.isMissing);
    if (faulty.length === 0) {
      found.push(node);
    }
    faulty.reverse().forEach((child) => pending.push(child));
  }
  return found;
}

function describe(node: Node): Fault {
  if (node.isMissing) {
    return { offset: node.startIndex, message: `missing ${node.isNamed ? node.type : `"${node.type}"`}` };
  }
  return { offset: node.startIndex, end: node.endIndex, message: "invalid syntax" };
}

/** What the grammar finds, less its known mistakes. Code that it takes as written is never rewritten. */
export async function grammarFaults(
  home: string,
  grammar: Grammar,
  text: string,
): Promise<TreeFaults | undefined> {
  const tree = await treeFaults(home, grammar, text);
  const rewritten = tree?.faults.length ? withinGrammar(grammar, text) : text;
  return rewritten === text ? tree : treeFaults(home, grammar, rewritten);
}

function withinGrammar(grammar: Grammar, text: string): string {
  return (GAPS[grammar] ?? []).reduce(
    (code, [pattern, standIn]) => code.replaceAll(pattern, standIn),
    grammar === "c-sharp" ? firstBranches(text) : text,
  );
}

/** Blanks directives, and all but one branch of each `#if`, since two branches may open the same block. */
export function firstBranches(code: string): string {
  const conditions: ("taken" | "waiting" | "done")[] = [];
  let result = "";
  const copyTo = (end: number) => {
    const piece = code.slice(result.length, end);
    result += conditions.every((state) => state === "taken") ? piece : blankLines(piece);
  };
  for (const { 0: whole, 1: word = "", 2: rest = "", index } of code.matchAll(DIRECTIVE)) {
    copyTo(index);
    result += blankLines(whole);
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
