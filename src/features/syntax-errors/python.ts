import {
  type Fault,
  bracketFault,
  bracketsIn,
  grammarFaults,
  maskLiterals,
  unclosedLiteral,
} from "./tree.ts";

const NOT_CODE =
  /#.*|("""|''')(?:\\[^]|[^\\])*?(?:\1|(?<open>\\?$))|(?<quote>["'])(?:\\[^]|(?!\k<quote>)[^\\\n])*(?:\k<quote>|(?<open>))/g;

const HEADERS = new Set("if elif else for while try except finally with def class".split(" "));

/** The clauses that each of these may follow. */
const FOLLOWS = new Map([
  ["elif", ["if", "elif"]],
  ["else", ["if", "elif", "for", "while", "except"]],
  ["except", ["try", "except"]],
  ["finally", ["try", "except", "else"]],
]);

interface Statement {
  offset: number;
  indent: string;
  keyword: string;
  opensBlock: boolean;
  /** It has a colon outside brackets. */
  hasColon: boolean;
}

/** The grammar lets much bad indentation pass, so that is checked by Python's own rules. */
export async function pythonFaults(home: string, text: string): Promise<Fault[] | undefined> {
  const code = maskLiterals(text, NOT_CODE, "#");
  const unpaired = unclosedLiteral(code, text, "#") ?? bracketFault(code, bracketsIn(code));
  const indentation = unpaired === undefined ? indentationFault(code) : undefined;
  if (indentation !== undefined) {
    return [indentation];
  }
  const tree = await grammarFaults(home, "python", unpaired === undefined ? joinBracketed(text, code) : text);
  // An f-string may nest quotes in ways that only the grammar follows, so it must agree.
  return unpaired !== undefined && tree?.faults.length ? [unpaired] : tree?.faults;
}

/** The grammar ends a block at a line that is less indented even inside brackets, where Python does not. */
function joinBracketed(text: string, code: string): string {
  let depth = 0;
  let result = "";
  for (const { 0: found, index } of code.matchAll(/[()[\]{}]| +\n?|\n/g)) {
    if ("([{".includes(found)) {
      depth += 1;
    } else if (")]}".includes(found)) {
      depth -= 1;
    } else if (depth > 0 && found.endsWith("\n") && code[index - 1] !== "\\") {
      result += text.slice(result.length, index) + " ".repeat(found.length);
    }
  }
  return result + text.slice(result.length);
}

/** The first breach of Python's rules for blocks. In `code`, strings and comments are filled in, and brackets pair. */
function indentationFault(code: string): Fault | undefined {
  /** The latest statement at each level that is open. */
  const levels: Statement[] = [];
  const end = { offset: code.length, indent: "", keyword: "", opensBlock: false, hasColon: false };
  for (const statement of [...statementsOf(code), end]) {
    const fault = place(statement, levels);
    if (fault !== undefined) {
      return fault;
    }
  }
  return undefined;
}

function place(statement: Statement, levels: Statement[]): Fault | undefined {
  const { offset, indent, keyword } = statement;
  const previous = levels.at(-1);
  const above = previous?.indent ?? "";
  if (!indent.startsWith(above) && !above.startsWith(indent)) {
    return { offset, message: "tabs and spaces are mixed in the indentation" };
  }
  const isDeeper = indent.length > above.length;
  if (previous?.opensBlock && !isDeeper) {
    return { offset: previous.offset, end: offset, message: "expected an indented block after this line" };
  }
  if (isDeeper && !previous?.opensBlock) {
    return {
      offset,
      message: `unexpected indent (${indent.length}, but the statement above has ${above.length})`,
    };
  }
  const closed = levels.splice(levels.findLastIndex((level) => level.indent.length < indent.length) + 1);
  const sibling = closed[0];
  if (sibling !== undefined && sibling.indent !== indent) {
    const widths = [...levels, ...closed].map((level) => level.indent.length).join(", ");
    return { offset, message: `an indent of ${indent.length} matches no outer block (${widths})` };
  }
  const handles = keyword === "except" || keyword === "finally";
  const bareTry = closed.findLast((level) => level.keyword === "try" && !(level === sibling && handles));
  if (bareTry !== undefined) {
    return {
      offset: bareTry.offset,
      end: offset,
      message: '"try" has no "except" or "finally" in line with it',
    };
  }
  const message = misplacement(statement, sibling, levels);
  levels.push(statement);
  return message === undefined ? undefined : { offset, message };
}

function misplacement(
  { keyword, hasColon }: Statement,
  sibling: Statement | undefined,
  outer: Statement[],
): string | undefined {
  const follows = FOLLOWS.get(keyword);
  if (follows !== undefined && !follows.includes(sibling?.keyword ?? "")) {
    return `"${keyword}" is not in line with its "${follows[0]}"`;
  }
  if (HEADERS.has(keyword) && !hasColon) {
    return 'missing ":"';
  }
  const owner = outer.findLast((level) => level.keyword === "def" || level.keyword === "class");
  const needsFunction = keyword === "return" || keyword === "yield";
  return needsFunction && owner?.keyword !== "def" ? `"${keyword}" is outside a function` : undefined;
}

function* statementsOf(code: string): Generator<Statement> {
  let start = 0;
  let depth = 0;
  let hasColon = false;
  for (const { 0: token, index } of `${code}\n`.matchAll(/[()[\]{}:\n]|\\\n/g)) {
    depth += Number("([{".includes(token)) - Number(")]}".includes(token));
    hasColon ||= token === ":" && depth === 0;
    if (token !== "\n" || depth > 0) {
      continue;
    }
    const line = code.slice(start, index).trimEnd();
    const [, feed = "", indent = "", keyword = ""] =
      /^(\f*)([ \t]*)(?:async +)?([\p{ID_Continue}]*)/u.exec(line) ?? [];
    if (line !== "") {
      yield {
        offset: start + feed.length + indent.length,
        indent,
        keyword,
        opensBlock: line.endsWith(":"),
        hasColon,
      };
    }
    start = index + 1;
    hasColon = false;
  }
}
