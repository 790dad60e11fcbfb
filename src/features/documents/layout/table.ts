import { LIST_MARKER, joinLines } from "./paragraphs.ts";
import { GUTTER, type Piece, type Span, asLine, isRightToLeft, quantile, stripsOf } from "./piece.ts";

const MOST_COLUMNS = 60;
const LEAST_FILLED = 0.6;

/** The cells of rows that line up as a table. Undefined for a list, code, a formula or scattered labels. */
export function tableOf(rows: Piece[][], size: number): string[][] | undefined {
  // A heading that spans columns would hide the gutter between them, so the fuller rows decide.
  const usualCount = Math.max(
    2,
    quantile(
      rows.map((row) => row.length),
      0.5,
    ),
  );
  const columns = stripsOf(rows.filter((row) => row.length >= usualCount).flat(), size * GUTTER);
  if (columns.length < 2 || columns.length > MOST_COLUMNS || rows.flat().every((piece) => piece.fixed)) {
    return undefined;
  }
  const cells = mergeWrapped(rows, columns, size);
  const filled = cells.flat().filter((cell) => cell !== "");
  const isList =
    columns.length === 2 && cells.every(([first = ""]) => first === "" || LIST_MARKER.test(`${first} `));
  const isFormula =
    filled.filter((cell) => !/[\p{L}\p{N}]{2}|^\p{N}$/u.test(cell) || /[=∈⊆→⇔]/.test(cell)).length >
    filled.length * 0.6;
  const isContents = filled.some((cell) => /(\. ?){6}/.test(cell));
  const isSparse = filled.length < cells.length * columns.length * LEAST_FILLED;
  if (cells.length < (columns.length > 2 ? 2 : 3) || isList || isFormula || isContents || isSparse) {
    return undefined;
  }
  return isRightToLeft(filled.join("")) ? cells.map((row) => row.toReversed()) : cells;
}

function cellsOf(row: Piece[], columns: Span[]): string[] {
  const byColumn = Map.groupBy(row, (piece) => {
    const overlaps = columns.map(
      ({ left, right }) => Math.min(right, piece.right) - Math.max(left, piece.left),
    );
    return overlaps.indexOf(Math.max(...overlaps));
  });
  return columns.map((_, index) => byColumn.get(index)).map((pieces) => (pieces ? asLine(pieces).text : ""));
}

/** A line that leaves cells empty, and is set closer than the rows are or has no label, carries on the row above. */
function mergeWrapped(rows: Piece[][], columns: Span[], size: number): string[][] {
  const baselines = rows.map((row) => row[0]?.baseline ?? 0);
  const steps = baselines.map((baseline, index) => baseline - (baselines[index - 1] ?? baseline));
  const rowStep = quantile(steps.slice(1), 0.75);
  const merged: string[][] = [];
  for (const [index, row] of rows.entries()) {
    const cells = cellsOf(row, columns);
    const above = merged.at(-1);
    const step = steps[index] ?? 0;
    const isWords = cells.every((cell) => cell === "" || /\p{L}/u.test(cell));
    const isUnlabelled = cells[0] === "" && cells.every((cell) => cell === "" || /^[\p{Ll}(]/u.test(cell));
    if (
      above &&
      isWords &&
      step < size * 1.5 &&
      cells.includes("") &&
      (isUnlabelled || step < rowStep * 0.85)
    ) {
      merged[merged.length - 1] = above.map((cell, column) => joinLines(cell, cells[column] ?? ""));
    } else {
      merged.push(cells);
    }
  }
  return merged;
}

export function tableMarkdown(cells: string[][]): string {
  const [header = [], ...body] = cells;
  return [header, header.map(() => "---"), ...body]
    .map((row) => `| ${row.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`)
    .join("\n");
}
