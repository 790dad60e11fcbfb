import type { Node } from "web-tree-sitter";
import type { Grammar } from "../../platform/syntax/grammar.ts";
import { withTree } from "../../platform/syntax/parser.ts";
import { type Fault, bracketFault } from "./brackets.ts";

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
