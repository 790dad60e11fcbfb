import type { Node } from "web-tree-sitter";
import type { Language } from "./language.ts";

/** Where a file's code, and not its comments or strings, spells names. All are offsets into the text. */
export interface Mentions {
  names: Set<number>;
  /** The names that are called, with their spelling. */
  calls: Map<number, string>;
  imports: { start: number; end: number }[];
}

/** The fields that lead from `a.b.f` or `a::f<T>` towards `f`. */
const TOWARDS_NAME = ["property", "attribute", "field", "name", "function"];
const PATH_TYPES = new Set([
  "scoped_type_identifier",
  "qualified_name",
  "member_binding_expression",
  "conditional_access_expression",
]);
const IN_MACRO_BODY = /"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\/\/.*|\/\*[^]*?\*\/|\b[A-Za-z_]\w*/g;
/** The grammars find no calls in the body of a C macro or the arguments of a Rust one. */
const UNPARSED = ["preproc_arg", "token_tree"];

export function mentionsIn(root: Node, language: Language, text: string): Mentions {
  const { names, calls, imports }: Mentions = { names: new Set(), calls: new Map(), imports: [] };
  const types = [...language.names, ...Object.keys(language.calls), ...language.imports, ...UNPARSED];
  let macroEnd = 0;
  const addName = (start: number, name: () => string) => {
    names.add(start);
    if (start < macroEnd && /^!? ?\(/.test(text.slice(start + name().length, start + name().length + 3))) {
      calls.set(start, name());
    }
  };
  for (const node of root.descendantsOfType(types)) {
    const { type, startIndex: start } = node;
    if (language.names.includes(type)) {
      addName(start, () => node.text);
    } else if (language.imports.includes(type)) {
      imports.push({ start, end: node.endIndex });
    } else if (UNPARSED.includes(type)) {
      macroEnd = Math.max(macroEnd, node.endIndex);
      wordsOfMacro(node).forEach(({ 0: word, index }) => addName(start + index, () => word));
    } else {
      const field = language.calls[type];
      const name = calledName(
        field === undefined ? node.firstNamedChild : node.childForFieldName(field),
        language,
      );
      if (name !== undefined) {
        calls.set(name.startIndex, name.text);
      }
    }
  }
  return { names, calls, imports };
}

function calledName(callee: Node | null, { names }: Language): Node | undefined {
  let node = callee;
  // What a call returns has no name, so `f()()` calls only `f`.
  while (node !== null && !names.includes(node.type) && !/call|invocation/.test(node.type)) {
    node = stepTowardsName(node);
  }
  return node !== null && names.includes(node.type) ? node : undefined;
}

function stepTowardsName(node: Node): Node | null {
  for (const field of TOWARDS_NAME) {
    const child = node.childForFieldName(field);
    if (child !== null) {
      return child;
    }
  }
  if (PATH_TYPES.has(node.type)) {
    return node.lastNamedChild;
  }
  // TypeScript's grammar puts the `await` of `await f<T>()` inside the call.
  return /^(generic_|non_null|await_)/.test(node.type) ? node.firstNamedChild : null;
}

/** A C macro's body is one token. */
function wordsOfMacro(node: Node): RegExpExecArray[] {
  const tokens = node.type === "preproc_arg" ? [...node.text.matchAll(IN_MACRO_BODY)] : [];
  return tokens.filter(([token]) => /^\w/.test(token));
}
