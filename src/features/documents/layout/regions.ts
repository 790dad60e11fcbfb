import { LIST_MARKER, joinLines } from "./paragraphs.ts";
import {
  GUTTER,
  type Piece,
  type Span,
  asLine,
  bottomOf,
  intoRows,
  isRightToLeft,
  quantile,
  stripsOf,
  topOf,
} from "./piece.ts";

/** Distances are in font sizes. No column or table goes on past so much empty page. */
const SECTION_GAP = 2.6;
/** Sets off a running head or a page number. */
const MARGIN_GAP = 1.1;
const NARROWEST_COLUMN = 8;
const MOST_TITLE_BANDS = 6;
const DEEPEST = 12;

export type Region = { kind: "text"; rows: Piece[][] } | { kind: "table"; cells: string[][] };

/** Text with empty page above and below it, all the way across. */
interface Band {
  pieces: Piece[];
  gapAbove: number;
}

/** Cuts a page across and down into text and tables, in reading order. */
export function intoRegions(pieces: Piece[], size: number, depth = 0): Region[] {
  const bands = intoBands(pieces, size);
  const regions: Region[] = [];
  let plain: Piece[] = [];
  const flush = () => plain.length > 0 && regions.push({ kind: "text", rows: intoRows(plain) });
  for (let start = 0; start < bands.length;) {
    const end = endOfSection(bands, start, size, depth);
    const section = bands.slice(start, end).flatMap((band) => band.pieces);
    const divided = depth < DEEPEST ? divide(section, size, depth) : undefined;
    if (divided === undefined) {
      plain = plain.concat(section);
    } else {
      plain = plain.concat(divided.before);
      flush();
      regions.push(...divided.regions);
      plain = divided.after;
    }
    start = end;
  }
  flush();
  return regions;
}

function intoBands(pieces: Piece[], size: number): Band[] {
  const bands: Band[] = [];
  let bottom = -Infinity;
  for (const piece of pieces.toSorted((left, right) => topOf(left) - topOf(right))) {
    if (topOf(piece) > bottom - size * 0.1) {
      bands.push({ pieces: [], gapAbove: (topOf(piece) - bottom) / size });
    }
    bands.at(-1)?.pieces.push(piece);
    bottom = Math.max(bottom, bottomOf(piece));
  }
  return bands;
}

/** A title may leave a chance gap beside the first lines of the columns below it, but those lines are theirs. */
function endOfSection(bands: Band[], start: number, size: number, depth: number): number {
  const end = endOfGutters(bands, start, size, depth);
  for (let later = start + 1; later < Math.min(end, start + MOST_TITLE_BANDS); later++) {
    const laterEnd = endOfGutters(bands, later, size, depth);
    const reach = bands.slice(later, laterEnd).flatMap((band) => band.pieces);
    const isLonger = laterEnd - end > later - start || (laterEnd > end && reach.length > (end - start) * 4);
    if (
      (isLonger && isRow(reach, size)) ||
      (laterEnd >= end && opensColumns(bands.slice(start, later), reach, size))
    ) {
      return later;
    }
  }
  return end < bands.length ? withoutNextHeading(bands, start, end, size) : end;
}

/** A title over two of three columns leaves the other gutter open, and would hide the one that it crosses. */
function opensColumns(title: Band[], below: Piece[], size: number): boolean {
  const strips = stripsOf(below, size * GUTTER);
  const crossed = stripsOf([...strips, ...title.flatMap((band) => band.pieces)], size * GUTTER);
  return (
    crossed.length > 1 && crossed.length < strips.length && gutterOfProse(below, strips, size) !== undefined
  );
}

/** A short heading under columns crosses no gutter, but stands nearer to the text that it opens. */
function withoutNextHeading(bands: Band[], start: number, end: number, size: number): number {
  const gapBelow = bands[end]?.gapAbove ?? 0;
  for (let index = end - 1; index > Math.max(start + 1, end - MOST_TITLE_BANDS); index--) {
    const { pieces = [], gapAbove = 0 } = bands[index] ?? {};
    if (isRow(pieces, size)) {
      break;
    }
    const isLarge = pieces.every((piece) => piece.bold || piece.size > size * 1.15);
    if (gapAbove > gapBelow * (isLarge ? 0.7 : 1) && gapAbove > 0.6) {
      return index;
    }
  }
  return end;
}

/** The end of the bands from `start` that one gutter runs through. One column may start above the other. */
function endOfGutters(bands: Band[], start: number, size: number, depth: number): number {
  let strips: Span[] = [];
  for (let index = start; index < bands.length; index++) {
    const { pieces = [], gapAbove = 0 } = bands[index] ?? {};
    const isMargin = depth === 0 && (index === 1 || (index === bands.length - 1 && pieces.length < 4));
    const joined = stripsOf([...strips, ...pieces], size * GUTTER);
    const isApart = gapAbove > (isMargin && !fillsStrips(pieces, strips) ? MARGIN_GAP : SECTION_GAP);
    if (index > start && (isApart || (strips.length > 1 && joined.length === 1))) {
      return index;
    }
    if (index > start && strips.length === 1 && !liesBeside(pieces, strips, size) && isRow(pieces, size)) {
      return index;
    }
    strips = joined;
  }
  return bands.length;
}

/** As a further row of a loosely set table does. */
function fillsStrips(pieces: Piece[], strips: Span[]): boolean {
  return (
    strips.length > 1 &&
    pieces.length === strips.length &&
    stripsOf([...strips, ...pieces], 0).length === strips.length
  );
}

function isRow(pieces: Piece[], size: number): boolean {
  return stripsOf(pieces, size * GUTTER).length > 1;
}

function liesBeside(pieces: Piece[], strips: Span[], size: number): boolean {
  const own = stripsOf(pieces, size * GUTTER).length;
  return stripsOf([...strips, ...pieces], size * GUTTER).length >= own;
}

function divide(section: Piece[], size: number, depth: number) {
  const strips = stripsOf(section, size * GUTTER);
  if (strips.length < 2) {
    return undefined;
  }
  const gutter =
    strips.slice(1).find((right, index) => partsColumns(section, strips[index] ?? right, right, size)) ??
    gutterBesideSpan(section, strips, size);
  if (gutter !== undefined) {
    const sides = [
      section.filter(({ left }) => left < gutter.left),
      section.filter(({ left }) => left >= gutter.left),
    ];
    const ordered = isRightToLeft(section.map(({ text }) => text).join("")) ? sides.toReversed() : sides;
    return { before: [], regions: ordered.flatMap((side) => intoRegions(side, size, depth + 1)), after: [] };
  }
  const rows = intoRows(section);
  const first = rows.findIndex((row) => row.length > 1);
  const last = rows.findLastIndex((row) => row.length > 1 || (row[0]?.left ?? 0) >= (strips[1]?.left ?? 0));
  const cells = first === -1 ? undefined : tableOf(rows.slice(first, last + 1), size);
  return (
    cells && {
      before: rows.slice(0, first).flat(),
      regions: [{ kind: "table" as const, cells }],
      after: rows.slice(last + 1).flat(),
    }
  );
}

/** A caption across two of three columns makes them one strip, so the lines of usual width decide. */
function gutterBesideSpan(section: Piece[], strips: Span[], size: number): Span | undefined {
  const widthOf = ({ left, right }: Span) => right - left;
  const wide = quantile(section.map(widthOf), 0.85);
  const usual = section.filter((piece) => widthOf(piece) <= wide * 1.2);
  const inner = stripsOf(usual, size * GUTTER);
  return strips.slice(1).find((strip) => {
    const index = inner.findIndex(({ left }) => left >= strip.left);
    return (
      index > 0 &&
      inner.length > strips.length &&
      gutterOfProse(usual, inner.slice(index - 1, index + 1), size)
    );
  });
}

/** The first of `strips` that is a column of running text, as is the one before it. */
function gutterOfProse(section: Piece[], strips: Span[], size: number): Span | undefined {
  const isProse = (strip: Span) => {
    const rows = rowsWithin(section, strip);
    return (
      strip.right - strip.left >= size * NARROWEST_COLUMN * 1.5 &&
      countFull(rows, strip) >= 3 &&
      !startsEachRowAfresh(rows)
    );
  };
  return strips.slice(1).find((right, index) => isProse(strips[index] ?? right) && isProse(right));
}

function rowsWithin(section: Piece[], strip: Span): Piece[][] {
  return intoRows(section.filter((piece) => piece.left >= strip.left && piece.left <= strip.right));
}

/** Columns of text are read one after the other, and the columns of a table or a form row by row. */
function partsColumns(section: Piece[], left: Span, right: Span, size: number): boolean {
  const widths = [left, right].map((strip) => (strip.right - strip.left) / size);
  const narrower = Math.min(...widths);
  const wider = Math.max(...widths);
  if (wider < NARROWEST_COLUMN) {
    return false;
  }
  const leftRows = rowsWithin(section, left);
  const rightRows = rowsWithin(section, right);
  const fullLines = Math.min(countFull(leftRows, left), countFull(rightRows, right));
  const isProse = narrower >= NARROWEST_COLUMN * 1.5 && fullLines >= 3 && narrower > wider * 0.7;
  if (
    isProse &&
    !(startsEachRowAfresh(leftRows) && startsEachRowAfresh(rightRows) && crossings(section, right) > 2)
  ) {
    return true;
  }
  const rowCount = Math.max(leftRows.length, rightRows.length);
  const isWrittenByColumn = rowCount >= 3 && crossings(section, right) <= Math.max(1, rowCount / 8);
  const isGrid = leftRows.length === rightRows.length && startsEachRowAfresh(leftRows) && rowCount < 25;
  return (
    isWrittenByColumn &&
    (narrower >= NARROWEST_COLUMN * (isGrid ? 1.5 : 1) || (!isGrid && isLoneTail(leftRows, left, rightRows)))
  );
}

/** A full column, beside one that holds only the last few words. */
function isLoneTail(leftRows: Piece[][], left: Span, rightRows: Piece[][]): boolean {
  return rightRows.length <= 2 && countFull(leftRows, left) >= 10;
}

/** Zero unless most lines are full, as in running text. */
function countFull(rows: Piece[][], strip: Span): number {
  const widthOf = (row: Piece[]) => (row.at(-1)?.right ?? 0) - (row[0]?.left ?? 0);
  const full = rows.filter((row) => widthOf(row) > (strip.right - strip.left) * 0.75).length;
  return full * 2 >= rows.length ? full : 0;
}

function startsEachRowAfresh(rows: Piece[][]): boolean {
  return rows.every((row) => /^[\p{Lu}\p{N}]/u.test(row[0]?.text ?? ""));
}

/** How often the source's own order goes from one side of a gutter to the other. */
function crossings(section: Piece[], right: Span): number {
  const sides = section
    .toSorted((first, second) => first.order - second.order)
    .map(({ left }) => left >= right.left);
  return sides.filter((side, index) => index > 0 && side !== sides[index - 1]).length;
}

const MOST_COLUMNS = 60;
const LEAST_FILLED = 0.6;

/** The cells of rows that line up as a table. Undefined for a list, code, a formula or scattered labels. */
function tableOf(rows: Piece[][], size: number): string[][] | undefined {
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
