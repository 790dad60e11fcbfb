import { renderInline } from "./inline.ts";
import { style, wrap } from "./style.ts";

const GAP = "  ";
const NARROWEST_COLUMN = 6;
const DIVIDER = /^[\s|:]*-[\s|:-]*$/;

/** Aligns the lines of a Markdown table. Returns undefined if they are none, or the window is too narrow. */
export function renderTable(lines: string[], width: number): string[] | undefined {
  const [head = "", divider = "", ...body] = lines;
  if (!DIVIDER.test(divider)) {
    return undefined;
  }
  const rows = [cellsOf(head).map(style.bold), ...body.map(cellsOf)];
  const widths = fitColumns(rows, width);
  if (widths === undefined) {
    return undefined;
  }
  const [top = [], ...rest] = rows.map((cells) => renderRow(cells, widths));
  return [...top, style.dim(widths.map((cells) => "─".repeat(cells)).join(GAP)), ...rest.flat()];
}

function cellsOf(line: string): string[] {
  const inner = line.trim().replaceAll(/^\||(?<!\\)\|$/g, "");
  return inner.split(/(?<!\\)\|/).map((cell) => renderInline(cell.trim().replaceAll("\\|", "|")));
}

/** The widest columns give way first. */
function fitColumns(rows: string[][], width: number): number[] | undefined {
  const natural: number[] = [];
  for (const [column, cell] of rows.flatMap((cells) => [...cells.entries()])) {
    natural[column] = Math.max(natural[column] ?? 2, Bun.stringWidth(cell));
  }
  for (let limit = width; limit >= NARROWEST_COLUMN; limit--) {
    const widths = natural.map((cells) => Math.min(cells, limit));
    if (widths.reduce((sum, cells) => sum + cells + GAP.length, -GAP.length) <= width) {
      return widths;
    }
  }
  return undefined;
}

function renderRow(cells: string[], widths: number[]): string[] {
  const columns = widths.map((width, column) => ({ width, rows: wrap(cells[column] ?? "", width) }));
  const height = Math.max(...columns.map(({ rows }) => rows.length));
  return Array.from({ length: height }, (_, row) =>
    columns
      .map(({ width, rows }) => pad(rows[row] ?? "", width))
      .join(GAP)
      .trimEnd(),
  );
}

function pad(text: string, width: number): string {
  return text + " ".repeat(Math.max(0, width - Bun.stringWidth(text)));
}
