import { type Anchor, indentationOf, reindenter } from "./indentation.ts";

export interface LooseMatch {
  old: string;
  new: string;
  /** The file's text, which has the same non-blank lines as `old` but for white space and quotes. */
  found: string;
  /** Whether `found` includes the indentation of its first line. */
  startsLine: boolean;
}

/** A non-blank line, with the line breaks and blank lines before it. */
interface Row {
  gap: string;
  line: string;
}

/** `new` as the file would have it: lines that the edit keeps are the file's own, and others are re-indented. */
export function restyle(match: LooseMatch, fileText: string): string {
  const [oldRows, newRows, foundRows] = [rowsOf(match.old), rowsOf(match.new), rowsOf(match.found)];
  const anchors = oldRows.map(({ line }, row) => ({
    row,
    written: indentationOf(line),
    actual: indentationOf(foundRows[row]?.line ?? ""),
  }));
  const bareStart = !match.startsLine || lacksFirstIndentation(anchors);
  const written = newRows.slice(bareStart ? 1 : 0).map(({ line }) => indentationOf(line));
  const reindent = reindenter(anchors.slice(bareStart ? 1 : 0), written, fileText);
  const lines = pairRows(oldRows, newRows).map(({ row, fate, gap, line }, index) => {
    const found = foundRows[row] ?? { gap, line };
    const ownGap = fate !== "inserted" && gap === oldRows[row]?.gap ? found.gap : gap;
    if (fate === "kept") {
      return ownGap + found.line;
    }
    const indentation = index === 0 && bareStart ? anchors[0]?.actual : reindent(indentationOf(line), row);
    return ownGap + (indentation ?? "") + line.trimStart();
  });
  return lines.join("") + afterLastRow(match.new);
}

function rowsOf(text: string): Row[] {
  const rows: Row[] = [];
  let gap = "";
  for (const line of text.split("\n")) {
    if (line.trim() === "") {
      gap += `${line}\n`;
    } else {
      rows.push({ gap, line });
      gap = "\n";
    }
  }
  return rows;
}

function afterLastRow(text: string): string {
  const lineBreak = text.indexOf("\n", text.trimEnd().length);
  return lineBreak === -1 ? "" : text.slice(lineBreak);
}

/** Models often start `old` at the first visible character, and indent the other lines in full. */
function lacksFirstIndentation([first, ...others]: Anchor[]): boolean {
  if (first?.written !== "" || first.actual === "") {
    return false;
  }
  // Had the whole text been shifted left, an indented line would lie deeper than the first in the file too.
  const contradicts = ({ written, actual }: Anchor) =>
    actual === written || actual.length <= first.actual.length;
  return others.some((other) => other.written !== "" && contradicts(other));
}

interface PairedRow extends Row {
  /** The row of `old` that this one repeats, replaces or follows. */
  row: number;
  fate: "kept" | "changed" | "inserted";
}

function pairRows(oldRows: Row[], newRows: Row[]): PairedRow[] {
  const linesOf = (rows: Row[]) => rows.map(({ line }) => line);
  const paired: PairedRow[] = [];
  let passed = 0;
  let replaced = 0;
  for (const { added, removed, count } of Bun.diff.arrays(linesOf(oldRows), linesOf(newRows))) {
    const rows = removed ? [] : newRows.slice(paired.length, paired.length + count);
    for (const [index, newRow] of rows.entries()) {
      if (!added) {
        paired.push({ ...newRow, row: passed + index, fate: "kept" });
      } else if (index < replaced) {
        paired.push({ ...newRow, row: passed - replaced + index, fate: "changed" });
      } else {
        paired.push({ ...newRow, row: passed - 1, fate: "inserted" });
      }
    }
    replaced = removed ? count : 0;
    passed += added ? 0 : count;
  }
  return paired;
}
