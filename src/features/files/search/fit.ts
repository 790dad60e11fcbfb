import { estimateTokens } from "../../../core/text.ts";

/** Room for the lines that say what was left out. */
const FOOTER_TOKENS = 70;

/** How many of `rows` fit in a result. */
export function countFitting(rows: string[], resultTokens: number): number {
  let used = FOOTER_TOKENS;
  const overflow = rows.findIndex((row) => (used += estimateTokens(`${row}\n`)) > resultTokens);
  return overflow === -1 ? rows.length : Math.max(1, overflow);
}

/** A name with a line break in it would pass for two. */
export function printableName(name: string): string {
  return /[\0-\x1f]/.test(name) ? JSON.stringify(name) : name;
}
