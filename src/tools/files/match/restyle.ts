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
  const lines = pairRows(oldRows, newRows).map(({ row, kept, gap, line }, index) => {
    const found = foundRows[row];
    const ownGap = found !== undefined && gap === oldRows[row]?.gap ? found.gap : gap;
    if (kept && found !== undefined) {
      return ownGap + found.line;
    }
    const indentation = index === 0 && bareStart ? anchors[0]?.actual : reindent(indentationOf(line), row);
    return gap + (indentation ?? "") + line.trimStart();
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
  const unindented = first?.written === "" && first.actual !== "";
  return (
    unindented &&
    others.some(
      ({ written, actual }) =>
        written !== "" &&
        actual.length <= written.length &&
        (actual === written || actual.length <= first.actual.length),
    )
  );
}

/** Each row of `new`, with the row of `old` that it repeats or stands nearest to. */
function pairRows(oldRows: Row[], newRows: Row[]): (Row & { row: number; kept: boolean })[] {
  const linesOf = (rows: Row[]) => rows.map(({ line }) => line);
  const places: { row: number; kept: boolean }[] = [];
  let row = 0;
  let replaced = 0;
  for (const { added, removed, count } of Bun.diff.arrays(linesOf(oldRows), linesOf(newRows))) {
    for (let index = 0; index < count && !removed; index++) {
      places.push({ row: added ? Math.min(row - replaced + index, row - 1) : row + index, kept: !added });
    }
    replaced = removed ? count : 0;
    row += added ? 0 : count;
  }
  return newRows.map((newRow, index) => ({ ...newRow, row: 0, kept: false, ...places[index] }));
}
