import { type Language, callable, firstOfType, named, unlessLocal } from "../language.ts";

const TYPE_KINDS: Record<string, string> = { struct_type: "struct", interface_type: "interface" };

export const go: Language = {
  definitions: {
    function_declaration: named("function"),
    method_declaration(node) {
      const name = node.childForFieldName("name");
      const owner = firstOfType(node.childForFieldName("receiver"), "type_identifier")?.text;
      return name === null ? undefined : { name, kind: "method", owner };
    },
    method_elem: callable("method"),
    type_spec: (node, isLocal) =>
      named(TYPE_KINDS[node.childForFieldName("type")?.type ?? ""] ?? "type")(node, isLocal),
    type_alias: named("type"),
    field_declaration: unlessLocal(named("field")),
    const_spec: unlessLocal(named("constant")),
    var_spec: unlessLocal(named("variable")),
  },
  wrappers: [],
  preambles: ["comment"],
  closures: ["func_literal"],
  names: ["identifier", "field_identifier", "type_identifier"],
  calls: { call_expression: "function", composite_literal: "type" },
  imports: ["import_spec"],
  hasImplicitSelf: false,
};
