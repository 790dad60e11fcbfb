import { lineEnd, lineStart } from "../../../core/lines.ts";
import { plural } from "../../../core/text.ts";
import type { ToolContext } from "../../../core/tool.ts";
import { shownPath } from "../../../platform/files/change.ts";
import { countFitting, printableName } from "../../files/search/ripgrep.ts";
import { type Entry, type SourceFile, labelOf } from "./source-file.ts";

/** A local model pays for every line in prefill. */
export const MOST_ROWS = 100;
const SHOWN_LENGTH = 140;

/** The line at `offset`, or the part of a long one around it. */
export function excerpt({ text }: SourceFile, offset: number): string {
  const [first, last] = [lineStart(text, offset), lineEnd(text, offset)];
  const start = last - first > SHOWN_LENGTH ? Math.max(first, offset - SHOWN_LENGTH / 2) : first;
  const end = Math.min(last, start + SHOWN_LENGTH);
  const line = text
    .slice(start, end)
    .replaceAll(/[\s\0-\x1f]+/g, " ")
    .trim();
  return `${start > first ? "…" : ""}${line}${end < last ? "…" : ""}`;
}

export function nameOf({ path }: SourceFile, cwd: string): string {
  return printableName(shownPath(cwd, path));
}

export function rangeOf({ definition: { startLine, endLine } }: Entry): string {
  return startLine === endLine ? `${startLine}` : `${startLine}-${endLine}`;
}

export function placeOf(entry: Entry, cwd: string): string {
  return `${nameOf(entry.file, cwd)}:${rangeOf(entry)}`;
}

export function headingOf(entry: Entry, cwd: string): string {
  const { kind, isDeclaration } = entry.definition;
  return `${placeOf(entry, cwd)} ${kind} ${labelOf(entry)}${isDeclaration ? " (declaration)" : ""}`;
}

/** As many rows as fit, then a count of the rest, then `notes`. */
export function fitRows(
  rows: string[],
  notes: string[],
  { resultTokens }: ToolContext,
  most = MOST_ROWS,
): string {
  const shown = Math.min(most, countFitting([...notes, ...rows.slice(0, most)], resultTokens) - notes.length);
  const kept = rows.slice(0, Math.max(1, shown));
  const rest = rows.length - kept.length;
  const more =
    rest > 0 ? [`[${plural(rest, "more line")}. Narrow path, or name a class as in Class.name]`] : [];
  return [...kept, ...more, ...notes].join("\n");
}
