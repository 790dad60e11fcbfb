import { reveal } from "../../../core/sanitize.ts";
import { graphemes } from "./editor.ts";

export interface Layout {
  rows: string[];
  cursor: { row: number; column: number };
}

/** Only this much text on each side of the cursor is laid out. It moves in whole blocks, to keep rows steady. */
const BLOCK = 2000;

/** Breaks `text` into rows of `width` cells, and keeps the `mostRows` around the cursor. */
export function layOut(text: string, cursor: number, width: number, mostRows: number): Layout {
  const start = Math.max(0, (Math.floor(cursor / BLOCK) - 1) * BLOCK);
  const whole = layOutAll(text.slice(start, start + 3 * BLOCK), cursor - start, width);
  const centred = whole.cursor.row - Math.floor(mostRows / 2);
  const first = Math.max(0, Math.min(centred, whole.rows.length - mostRows));
  return {
    rows: whole.rows.slice(first, first + mostRows),
    cursor: { row: whole.cursor.row - first, column: whole.cursor.column },
  };
}

function layOutAll(text: string, cursor: number, width: number): Layout {
  const rows = [""];
  let column = 0;
  let place: Layout["cursor"] | undefined;
  // The line break at the end stands for the place after the last character.
  for (const { segment, index } of graphemes.segment(`${text}\n`)) {
    for (const cell of cellsOf(segment)) {
      const cellWidth = Bun.stringWidth(cell);
      if (column > 0 && column + cellWidth > width) {
        rows.push("");
        column = 0;
      }
      place ??= index + segment.length > cursor ? { row: rows.length - 1, column } : undefined;
      rows[rows.length - 1] += cell;
      column += cellWidth;
    }
    if (segment.endsWith("\n")) {
      rows.push("");
      column = 0;
    }
  }
  return { rows: rows.slice(0, -1), cursor: place ?? { row: 0, column: 0 } };
}

function cellsOf(grapheme: string): string[] {
  const shown = grapheme.endsWith("\n") ? "" : reveal(grapheme).replace("\t", "  ");
  return shown === grapheme || shown === "" ? [shown] : Array.from(shown);
}
