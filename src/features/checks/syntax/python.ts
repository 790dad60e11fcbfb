import { bracketFault, bracketsIn } from "./brackets.ts";
import type { Fault } from "./fault.ts";
import { grammarFaults } from "./grammar-gaps.ts";
import { indentationFault } from "./indentation.ts";
import { maskLiterals, unclosedLiteral } from "./literals.ts";

const NOT_CODE =
  /#.*|("""|''')(?:\\[^]|[^\\])*?(?:\1|(?<open>\\?$))|(?<quote>["'])(?:\\[^]|(?!\k<quote>)[^\\\n])*(?:\k<quote>|(?<open>))/g;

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
