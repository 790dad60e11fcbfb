import { type Language, callable, named, unlessLocal } from "../language.ts";

export const java: Language = {
  definitions: {
    class_declaration: named("class"),
    record_declaration: named("record"),
    interface_declaration: named("interface"),
    annotation_type_declaration: named("interface"),
    enum_declaration: named("enum"),
    enum_constant: named("constant"),
    method_declaration: callable("method"),
    constructor_declaration: named("constructor"),
    compact_constructor_declaration: named("constructor"),
    variable_declarator: unlessLocal(named("field")),
  },
  wrappers: ["field_declaration", "constant_declaration"],
  preambles: ["line_comment", "block_comment"],
  closures: ["lambda_expression", "block"],
  names: ["identifier", "type_identifier"],
  calls: { method_invocation: "name", object_creation_expression: "type" },
  imports: ["import_declaration"],
  hasImplicitSelf: true,
};
