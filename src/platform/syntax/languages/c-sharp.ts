import { type Language, callable, named, unlessLocal } from "../language.ts";

export const cSharp: Language = {
  definitions: {
    namespace_declaration: named("namespace"),
    class_declaration: named("class"),
    struct_declaration: named("struct"),
    record_declaration: named("record"),
    interface_declaration: named("interface"),
    enum_declaration: named("enum"),
    enum_member_declaration: named("constant"),
    delegate_declaration: named("type"),
    method_declaration: callable("method"),
    local_function_statement: named("function"),
    constructor_declaration: named("constructor"),
    property_declaration: named("property"),
    event_declaration: named("property"),
    variable_declarator: unlessLocal(named("field")),
  },
  wrappers: ["field_declaration", "event_field_declaration"],
  preambles: ["comment"],
  closures: ["lambda_expression", "block", "global_statement"],
  names: ["identifier"],
  calls: { invocation_expression: "function", object_creation_expression: "type" },
  imports: ["using_directive"],
  hasImplicitSelf: true,
};
