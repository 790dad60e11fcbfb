import { join } from "node:path";
import { GRAMMARS } from "../../src/platform/syntax/grammar.ts";

const PACKAGES = join(import.meta.dir, "../../node_modules");

/** tree-sitter and its grammars. The binding is a file too, so that it can be loaded afresh after an abort. */
export default async function syntax(): Promise<string[]> {
  const grammars = GRAMMARS.map((name) =>
    join(
      PACKAGES,
      name === "c" ? "tree-sitter-c" : "@vscode/tree-sitter-wasm/wasm",
      `tree-sitter-${name}.wasm`,
    ),
  );
  return [
    join(PACKAGES, "web-tree-sitter/web-tree-sitter.cjs"),
    join(PACKAGES, "web-tree-sitter/web-tree-sitter.wasm"),
    ...grammars,
  ];
}
