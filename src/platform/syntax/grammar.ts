import { extname } from "node:path";

const EXTENSIONS = {
  typescript: "ts mts cts",
  tsx: "tsx",
  javascript: "js mjs cjs jsx",
  python: "py pyi pyw",
  go: "go",
  rust: "rs",
  java: "java",
  c: "c h",
  cpp: "cc cpp cxx c++ hh hpp hxx h++ ipp tcc tpp cu cuh",
  "c-sharp": "cs",
  ruby: "rb rake gemspec",
  php: "php",
};

export type Grammar = keyof typeof EXTENSIONS;

export const GRAMMARS = Object.keys(EXTENSIONS) as Grammar[];

const BY_EXTENSION = new Map(
  GRAMMARS.flatMap((grammar) => EXTENSIONS[grammar].split(" ").map((ending) => [`.${ending}`, grammar])),
);

export const SOURCE_EXTENSIONS = [...BY_EXTENSION.keys()];

const ONLY_IN_CPP =
  /^[ \t]*(?:(?:class|namespace|using) \w|template ?<|(?:public|private|protected):|#include <\w+>)|\bstd::|\bconstexpr\b|\benum class\b/m;

/** The text settles whether a `.h` file is C or C++. */
export function grammarOf(path: string, text = ""): Grammar | undefined {
  const extension = extname(path);
  return extension === ".h" && ONLY_IN_CPP.test(text) ? "cpp" : BY_EXTENSION.get(extension);
}
