import { type Language, type Rule, callable, firstOfType, named } from "../language.ts";

function firstName(kind: string): Rule {
  return (node) => {
    const name = firstOfType(node, "name");
    return name && { name, kind };
  };
}

export const php: Language = {
  definitions: {
    namespace_definition: named("namespace"),
    class_declaration: named("class"),
    interface_declaration: named("interface"),
    trait_declaration: named("trait"),
    enum_declaration: named("enum"),
    enum_case: named("constant"),
    function_definition: named("function"),
    method_declaration: callable("method"),
    const_element: firstName("constant"),
    property_element: firstName("field"),
  },
  wrappers: ["const_declaration", "property_declaration"],
  preambles: ["comment"],
  closures: [],
  names: ["name"],
  calls: {
    function_call_expression: "function",
    member_call_expression: "name",
    nullsafe_member_call_expression: "name",
    scoped_call_expression: "name",
    object_creation_expression: undefined,
  },
  imports: [
    "namespace_use_declaration",
    "require_expression",
    "require_once_expression",
    "include_expression",
    "include_once_expression",
  ],
  hasImplicitSelf: false,
};
