import { type Language, type Rule, named, unlessLocal } from "../language.ts";

/** The name may be `A::B`. */
function scoped(kind: string): Rule {
  return (node) => {
    const path = node.childForFieldName("name");
    const name = path?.childForFieldName("name") ?? path;
    return name ? { name, kind, owner: path?.childForFieldName("scope")?.text } : undefined;
  };
}

export const ruby: Language = {
  definitions: {
    class: scoped("class"),
    module: scoped("module"),
    method: named("method"),
    singleton_method: named("method"),
    alias: named("method"),
    assignment: unlessLocal((node) => {
      const name = node.childForFieldName("left");
      return name?.type === "constant" ? { name, kind: "constant" } : undefined;
    }),
  },
  wrappers: [],
  preambles: ["comment"],
  closures: [],
  names: ["identifier", "constant"],
  calls: { call: "method" },
  imports: [],
  hasImplicitSelf: true,
};
