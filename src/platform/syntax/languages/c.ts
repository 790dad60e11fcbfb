import type { Node } from "web-tree-sitter";
import { type Language, type Named, type Rule, named, unlessLocal } from "../language.ts";

const RECORD_KINDS: Record<string, string> = {
  struct_specifier: "struct",
  class_specifier: "class",
  union_specifier: "union",
  enum_specifier: "enum",
};

/** Splits `A<T>::B::f<int>` into `f` and its owner, `A::B`. */
function qualified(path: Node): Pick<Named, "name" | "owner"> {
  const scopes: string[] = [];
  let name = path;
  for (let inner = name.childForFieldName("name"); inner !== null; inner = name.childForFieldName("name")) {
    const scope = name.childForFieldName("scope");
    // The grammar reads `MACRO Type f` as `Type::f` with the `::` missing.
    if (scope !== null && scope.nextSibling?.isMissing !== true) {
      scopes.push((scope.childForFieldName("name") ?? scope).text);
    }
    name = inner;
  }
  return { name, owner: scopes.length > 0 ? scopes.join("::") : undefined };
}

/** Follows declarators inwards to the name. The innermost one tells a function from a pointer to one. */
function declared(node: Node): (Pick<Named, "name" | "owner"> & { isFunction: boolean }) | undefined {
  let isFunction = false;
  let inner = node.childForFieldName("declarator");
  while (inner !== null) {
    if (inner.type.endsWith("_declarator")) {
      isFunction = inner.type === "function_declarator";
      inner = inner.childForFieldName("declarator") ?? inner.namedChildren.find(isDeclarator) ?? null;
      continue;
    }
    const found = qualified(inner);
    if (!found.name.type.endsWith("_declarator")) {
      return { ...found, isFunction };
    }
    inner = found.name;
  }
  return undefined;
}

function isDeclarator(node: Node): boolean {
  return /(declarator|identifier|_name)$/.test(node.type);
}

function recordKind(node: Node): string | undefined {
  return RECORD_KINDS[node.childForFieldName("type")?.type ?? ""];
}

function functionDefinition(node: Node): Named | undefined {
  const found = declared(node);
  // `class EXPORTED Name {` parses as a function with no parameters.
  const kind = found?.isFunction ? "function" : recordKind(node);
  return found && kind !== undefined ? { name: found.name, owner: found.owner, kind } : undefined;
}

function declaration(kind: string): Rule {
  return unlessLocal((node) => {
    const found = declared(node);
    if (found === undefined) {
      return undefined;
    }
    const { name, owner, isFunction } = found;
    const isDeclaration = isFunction || node.firstChild?.text === "extern";
    return { name, owner, kind: isFunction ? "function" : kind, isDeclaration };
  });
}

function typedef(node: Node): Named | undefined {
  const name = declared(node)?.name;
  const hasBody = Boolean(node.childForFieldName("type")?.childForFieldName("body"));
  return name && { name, kind: (hasBody ? recordKind(node) : undefined) ?? "type" };
}

function record(node: Node): Named | undefined {
  const name = node.childForFieldName("body") && node.childForFieldName("name");
  return name ? { ...qualified(name), kind: RECORD_KINDS[node.type] ?? "struct" } : undefined;
}

/** C++ too. */
export const c: Language = {
  definitions: {
    function_definition: functionDefinition,
    declaration: declaration("variable"),
    field_declaration: declaration("field"),
    type_definition: typedef,
    alias_declaration: unlessLocal(named("type")),
    concept_definition: named("concept"),
    struct_specifier: record,
    class_specifier: record,
    union_specifier: record,
    enum_specifier: record,
    enumerator: named("constant"),
    namespace_definition: named("namespace"),
    preproc_def: named("macro"),
    preproc_function_def: named("macro"),
  },
  wrappers: ["template_declaration"],
  preambles: ["comment"],
  closures: ["lambda_expression"],
  names: ["identifier", "field_identifier", "type_identifier", "namespace_identifier"],
  calls: { call_expression: "function", new_expression: "type" },
  imports: ["preproc_include"],
  hasImplicitSelf: true,
};
