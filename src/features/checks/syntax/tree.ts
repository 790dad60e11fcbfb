import type { Node } from "web-tree-sitter";
import type { Grammar } from "../../../platform/syntax/grammar.ts";
import { withTree } from "../../../platform/syntax/parser.ts";
import { bracketFault } from "./brackets.ts";
import type { Fault } from "./fault.ts";

/** The model waits for the check, so it gets less time than an outline does. */
const DEADLINE_MS = 1000;
const MOST_FAULTS = 500;
/** Each ends with its bracket. */
const BRACKET_TOKENS = ["(", ")", "[", "]", "{", "}", "#{", "#[", "${"];

export interface TreeFaults {
  faults: Fault[];
  bracket: Fault | undefined;
}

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
