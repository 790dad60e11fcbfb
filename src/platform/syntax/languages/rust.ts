import { type Language, callable, firstOfType, named } from "../language.ts";

export const rust: Language = {
  definitions: {
    function_item: named("function"),
    function_signature_item: callable("function"),
    struct_item: named("struct"),
    union_item: named("union"),
    enum_item: named("enum"),
    enum_variant: named("variant"),
    field_declaration: named("field"),
    trait_item: named("trait"),
    impl_item(node) {
      const name = firstOfType(node.childForFieldName("type"), "type_identifier", "primitive_type");
      return name && { name, kind: "impl" };
    },
    mod_item: callable("module"),
    type_item: named("type"),
    const_item: named("constant"),
    static_item: named("variable"),
    macro_definition: named("macro"),
  },
  wrappers: [],
  preambles: ["line_comment", "block_comment", "attribute_item"],
  closures: [],
  names: ["identifier", "field_identifier", "type_identifier", "shorthand_field_identifier"],
  calls: { call_expression: "function", macro_invocation: "macro", struct_expression: "name" },
  imports: ["use_declaration"],
  hasImplicitSelf: false,
};
