import type { Node } from "web-tree-sitter";
import { type Language, type Named, callable, named, unlessLocal } from "../language.ts";

const FUNCTIONS = ["arrow_function", "function_expression", "generator_function"];

function kindOfValue(value: Node | null): string | undefined {
  const type = value?.type ?? "";
  if (FUNCTIONS.includes(type)) {
    return "function";
  }
  return type === "class" ? "class" : undefined;
}

function variable(node: Node, isLocal: boolean): Named | undefined {
  const value = node.childForFieldName("value");
  const kind = kindOfValue(value);
  const name = isLocal && kind === undefined ? null : node.childForFieldName("name");
  if (name?.type !== "identifier" || value?.text.startsWith("require(")) {
    return undefined;
  }
  return { name, kind: kind ?? (node.parent?.firstChild?.type === "const" ? "constant" : "variable") };
}

function field(node: Node): Named | undefined {
  const name = node.childForFieldName("name") ?? node.childForFieldName("property");
  return name === null ? undefined : { name, kind: kindOfValue(node.childForFieldName("value")) ?? "field" };
}

/** `key: () => {}` in an object. */
function pair(node: Node): Named | undefined {
  const kind = kindOfValue(node.childForFieldName("value"));
  const name = kind === undefined ? null : node.childForFieldName("key");
  return name?.type === "property_identifier" ? { name, kind: "method" } : undefined;
}

/** `exports.f = function () {}` and `A.prototype.f = function () {}`. */
function assignment(node: Node): Named | undefined {
  const kind = kindOfValue(node.childForFieldName("right"));
  if (kind === undefined) {
    return undefined;
  }
  const target = node.childForFieldName("left");
  const name = node.childForFieldName("right")?.childForFieldName("name");
  if (target?.text === "module.exports") {
    return name ? { name, kind } : undefined;
  }
  const property = target?.childForFieldName("property");
  const object = target?.childForFieldName("object")?.text.replace(/\.prototype$/, "") ?? "";
  const owner = /^(this|exports|module\.exports)$|[^\w$.]/.test(object) ? undefined : object;
  return property ? { name: property, kind, owner } : undefined;
}

/** TypeScript and TSX too. */
export const javascript: Language = {
  definitions: {
    function_declaration: named("function"),
    generator_function_declaration: named("function"),
    function_signature: callable("function"),
    class_declaration: named("class"),
    abstract_class_declaration: named("class"),
    interface_declaration: named("interface"),
    type_alias_declaration: named("type"),
    enum_declaration: named("enum"),
    internal_module: named("namespace"),
    module: named("module"),
    method_definition: named("method"),
    method_signature: unlessLocal(callable("method")),
    abstract_method_signature: callable("method"),
    property_signature: unlessLocal(named("field")),
    public_field_definition: field,
    field_definition: field,
    variable_declarator: variable,
    assignment_expression: assignment,
    pair,
  },
  wrappers: ["export_statement", "lexical_declaration", "variable_declaration", "ambient_declaration"],
  preambles: ["comment", "decorator"],
  closures: [...FUNCTIONS, "for_statement", "class_static_block"],
  names: [
    "identifier",
    "property_identifier",
    "private_property_identifier",
    "type_identifier",
    "shorthand_property_identifier",
    "shorthand_property_identifier_pattern",
  ],
  calls: {
    call_expression: "function",
    new_expression: "constructor",
    jsx_opening_element: "name",
    jsx_self_closing_element: "name",
    decorator: undefined,
  },
  imports: ["import_statement"],
  hasImplicitSelf: false,
};
