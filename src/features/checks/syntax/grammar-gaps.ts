import type { Grammar } from "../../../platform/syntax/grammar.ts";
import { firstBranches } from "./directives.ts";
import { type TreeFaults, treeFaults } from "./tree.ts";

/** Good code that a grammar rejects, and what to read in its place, of the same length. */
type Gap = [pattern: RegExp, standIn: (found: string) => string];

const blank = (found: string) => " ".repeat(found.length);
const plainName = (found: string) => "x".repeat(found.length);

/** Square brackets, up to three deep. */
const SQUARE = String.raw`\[(?:[^[\]]|\[(?:[^[\]]|\[[^[\]]{0,200}\]){0,200}\]){1,500}\]`;

const GAPS: Partial<Record<Grammar, Gap[]>> = {
  go: [
    // `new` of a value. Of a type that could be no value, it stays.
    [/\bnew(?=\((?![*(]*(?:\[|(?:map|chan|<-chan|func|struct|interface)\b)))/g, plainName],
    [/\bnew(?=\([\w[\].*]+(?<!struct|interface)\{)/g, plainName],
    // A method's own type parameters.
    [new RegExp(String.raw`(?=\[)(?<=^func \([^()\n]{1,200}\) \w+)${SQUARE}`, "gm"), blank],
  ],
  python: [
    // Type parameters, which may have defaults.
    [new RegExp(String.raw`(?=\[)(?<=\b(?:def|class|type) \w+)${SQUARE}`, "g"), blank],
    [/\blazy (?:import|from)\b/g, (found) => found.slice("lazy ".length).padEnd(found.length)],
    [/(?<=(?:=|\breturn|\bin) )\*(?=[[(])/g, blank],
  ],
  rust: [
    [/\b(?:safe(?= fn )|(?:un)?safe(?= static ))/g, blank],
    [/\b(?:try|str)(?=!)/g, plainName],
    // It may stand before a field of a pattern.
    [/#\[cfg\([^[\]\n]{1,200}\)\]/g, blank],
  ],
  java: [
    [/(?<=\bimport )module(?= )|(?<=\bcase )final(?= )/g, blank],
    // Statements may come before the call of another constructor.
    [/(?<!\.)\b(?:super|this)(?=\()/g, plainName],
    // Several unnamed patterns in one case, and a record's pattern with a qualified name.
    [/(?<=\bcase )(?:[\w.<>?]+ _,\s+)+/g, blank],
    [/(?<=\b(?:case|instanceof) )\w+(?:\.\w+)+(?=\()/g, plainName],
  ],
  "c-sharp": [
    // An empty collection expression.
    [/(?=\[)(?<=(?:[=(,:[]|=>|\s\?|\?\?|\b(?:return|in))\s{0,80})\[\]/g, () => "00"],
    [/\bparams(?= )|, allows ref struct\b|\bwhere \w+ : allows ref struct\b/g, blank],
    // It may be assigned to.
    [/\?(?=\.[A-Za-z_])/g, blank],
    [
      /\bextension(?:<[\w, ]+>)?\([^()\n]+\)(?=\s*(?:\{|where\b))/g,
      (found) => "class x".padEnd(found.length),
    ],
  ],
  php: [
    [/\b(?:private|protected)\(set\)/g, (found) => "readonly".padEnd(found.length)],
    [/\(void\)/g, blank],
    [/\bclone(?=\()/g, plainName],
  ],
};

/** What the grammar finds, less its known mistakes. Code that it takes as written is never rewritten. */
export async function grammarFaults(
  home: string,
  grammar: Grammar,
  text: string,
): Promise<TreeFaults | undefined> {
  const tree = await treeFaults(home, grammar, text);
  const rewritten = tree?.faults.length ? withinGrammar(grammar, text) : text;
  return rewritten === text ? tree : treeFaults(home, grammar, rewritten);
}

function withinGrammar(grammar: Grammar, text: string): string {
  return (GAPS[grammar] ?? []).reduce(
    (code, [pattern, standIn]) => code.replaceAll(pattern, standIn),
    grammar === "c-sharp" ? firstBranches(text) : text,
  );
}
