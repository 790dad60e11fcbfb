import type { Grammar } from "../../os/syntax/grammar.ts";
import { firstBranches } from "./directives.ts";

/** Rewrites good code that a grammar is known to reject, keeping every offset. */
export function withinGrammar(grammar: Grammar, text: string): string {
  if (grammar === "c-sharp") {
    // An empty collection expression.
    return firstBranches(text).replaceAll(/(?<=(?:[=(,:]|=>|\s\?|\?\?|\breturn)\s{0,80})\[\]/g, "00");
  }
  return grammar === "rust" ? text.replaceAll(/\bsafe(?= (fn|static) )/g, "    ") : text;
}
