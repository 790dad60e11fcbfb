import { type Language, named, unlessLocal, variableKind } from "../language.ts";

export const python: Language = {
  definitions: {
    function_definition: named("function"),
    class_definition: named("class"),
    type_alias_statement(node) {
      const name = node.descendantsOfType("identifier")[0];
      return name && { name, kind: "type" };
    },
    assignment: unlessLocal((node) => {
      const name = node.childForFieldName("left");
      return name?.type === "identifier" ? { name, kind: variableKind(name) } : undefined;
    }),
  },
  wrappers: ["decorated_definition"],
  preambles: ["comment"],
  closures: [],
  names: ["identifier"],
  calls: { call: "function", decorator: undefined },
  imports: ["import_statement", "import_from_statement"],
  hasImplicitSelf: false,
};
