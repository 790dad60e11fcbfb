import type { Node } from "web-tree-sitter";

export interface Named {
  name: Node;
  kind: string;
  /** What it belongs to, when it says so itself: a Go receiver, or the `A::B` of `A::B::f`. */
  owner?: string | undefined;
  /** It has no body here, as a prototype has none. */
  isDeclaration?: boolean;
}

/** What a node defines, if anything. `isLocal` is true inside a function. */
export type Rule = (node: Node, isLocal: boolean) => Named | undefined;

/** A grammar's node types by what they mean. Tables cost nothing to load, where a query must be compiled. */
export interface Language {
  definitions: Record<string, Rule>;
  /** Nodes around a definition that are part of it, as `export` and `template` are. */
  wrappers: string[];
  /** Comments and attributes, which belong to the definition below them. */
  preambles: string[];
  /** Code that has no name, and whose variables are local. */
  closures: string[];
  /** Leaves that spell a name. */
  names: string[];
  /** Calls and constructions, each with the field that holds what is called. With none, it is the first child. */
  calls: Record<string, string | undefined>;
  imports: string[];
  /** Whether a method may name a member of its class with no `this` or `self`. */
  hasImplicitSelf: boolean;
}

export function named(kind: string): Rule {
  return (node) => {
    const name = node.childForFieldName("name");
    return name === null ? undefined : { name, kind };
  };
}

/** Counts as a declaration when it has no body. */
export function callable(kind: string): Rule {
  return (node) => {
    const name = node.childForFieldName("name");
    return name === null ? undefined : { name, kind, isDeclaration: node.childForFieldName("body") === null };
  };
}

export function unlessLocal(rule: Rule): Rule {
  return (node, isLocal) => (isLocal ? undefined : rule(node, isLocal));
}

export function firstOfType(node: Node | null, ...types: string[]): Node | undefined {
  return node?.descendantsOfType(types)[0];
}

export function variableKind(name: Node): string {
  return /^[A-Z][A-Z\d_]*$/.test(name.text) ? "constant" : "variable";
}
