/** In font sizes. A wider gap may part columns or cells, and a narrower one only parts words. */
export const GUTTER = 0.7;
const SPACE = 0.15;

/** Upright text on one line, in the order of the page from left to right. y points down. */
export interface Piece {
  text: string;
  left: number;
  right: number;
  baseline: number;
  size: number;
  bold: boolean;
  /** In a fixed-width font. */
  fixed: boolean;
  /** The source has a space before it. */
  spaced: boolean;
  /** Its place in the order of the source. */
  order: number;
}

export interface Span {
  left: number;
  right: number;
}

const BACKWARD = String.raw`\u05D0-\u05F4\u0621-\u064A\u066E-\u06D3\u06FA-\u07B1\u08A0-\u08C9`;

export const RIGHT_TO_LEFT = new RegExp(`[${BACKWARD}]`, "u");
/** Scripts that put no spaces between words, with their punctuation. */
export const UNSPACED = /[\u2E80-\u30FF\u3400-\u9FFF\uF900-\uFAFF\uFF01-\uFF60]/u;

const FORWARD_LETTER = String.raw`[[\p{L}\p{N}]--[${BACKWARD}]]`;
/** Words and numbers that keep their direction inside right-to-left text. */
const FORWARD_RUN = new RegExp(
  String.raw`[0-9\u0660-\u0669]+(?:[.,:\/][0-9\u0660-\u0669]+)*(?![^${BACKWARD}]*[A-Za-z])|${FORWARD_LETTER}(?:[^${BACKWARD}]*${FORWARD_LETTER})?`,
  "gv",
);
const BACKWARD_RUN = new RegExp(String.raw`[${BACKWARD}](?:[\P{L}${BACKWARD}]*[${BACKWARD}])?\p{M}*`, "gu");

export function topOf(piece: Piece): number {
  return piece.baseline - piece.size * 0.75;
}

export function bottomOf(piece: Piece): number {
  return piece.baseline + piece.size * 0.2;
}

export function quantile(values: number[], share: number): number {
  return Float64Array.from(values).sort()[Math.round((values.length - 1) * share)] ?? 0;
}

/** The size that most of the text has. */
export function usualSize(pieces: Piece[]): number {
  const half = pieces.reduce((sum, piece) => sum + piece.text.length, 0) / 2;
  let seen = 0;
  const sorted = pieces.toSorted((left, right) => left.size - right.size);
  return sorted.find((piece) => (seen += piece.text.length) >= half)?.size ?? 1;
}

function shareLine(first: Piece, second: Piece): boolean {
  const overlap = Math.min(bottomOf(first), bottomOf(second)) - Math.max(topOf(first), topOf(second));
  return overlap > Math.min(first.size, second.size) * 0.45;
}

/** The longer piece decides the size and the baseline, so that a superscript does not. */
function concatenate(first: Piece, second: Piece): Piece {
  const gap = (second.left - first.right) / Math.max(first.size, second.size);
  const isUnspaced = second.text > "\u2E00" && UNSPACED.test(first.text.slice(-1)) && gap < GUTTER;
  const space = !isUnspaced && (gap > SPACE || second.spaced) ? " " : "";
  const main = second.right - second.left > first.right - first.left ? second : first;
  return {
    text: first.text + space + second.text,
    left: first.left,
    right: Math.max(first.right, second.right),
    baseline: main.baseline,
    size: main.size,
    bold: first.bold && second.bold,
    fixed: first.fixed && second.fixed,
    spaced: first.spaced,
    order: first.order,
  };
}

/** Joins each piece to the one before it, where it carries on that line with no gutter between. */
export function intoPhrases(pieces: Piece[]): Piece[] {
  const phrases: Piece[] = [];
  for (const piece of pieces) {
    const last = phrases.at(-1);
    const gap = last ? (piece.left - last.right) / Math.max(last.size, piece.size) : Infinity;
    if (last && gap > -0.5 && gap < GUTTER && shareLine(last, piece)) {
      phrases[phrases.length - 1] = concatenate(last, piece);
    } else {
      phrases.push(piece);
    }
  }
  return phrases;
}

/** Rows from top to bottom, each with its phrases from left to right. */
export function intoRows(pieces: Piece[]): Piece[][] {
  const rows: { widest: Piece; pieces: Piece[] }[] = [];
  for (const piece of pieces.toSorted((left, right) => left.baseline - right.baseline)) {
    const row = rows.at(-1);
    if (row && shareLine(row.widest, piece)) {
      row.pieces.push(piece);
      row.widest = piece.right - piece.left > row.widest.right - row.widest.left ? piece : row.widest;
    } else {
      rows.push({ widest: piece, pieces: [piece] });
    }
  }
  return rows.map((row) => intoPhrases(row.pieces.sort((left, right) => left.left - right.left)));
}

/** A row, which must not be empty, as one piece whose text is in reading order. */
export function asLine(row: Piece[]): Piece {
  const line = row.reduce(concatenate);
  return { ...line, text: toReadingOrder(line.text) };
}

/** The stretches across the page that hold text, parted by empty ones of at least `gap`. */
export function stripsOf(spans: Span[], gap: number): Span[] {
  const strips: Span[] = [];
  for (const { left, right } of spans.toSorted((first, second) => first.left - second.left)) {
    const last = strips.at(-1);
    if (last && left - last.right < gap) {
      last.right = Math.max(last.right, right);
    } else {
      strips.push({ left, right });
    }
  }
  return strips;
}

export function isRightToLeft(text: string): boolean {
  if (!RIGHT_TO_LEFT.test(text)) {
    return false;
  }
  const letters = text.match(/\p{L}/gu) ?? [];
  return letters.filter((letter) => RIGHT_TO_LEFT.test(letter)).length * 2 >= letters.length;
}

/** From the order of a line on the page, left to right, to the order in which it is read. */
function toReadingOrder(text: string): string {
  if (!RIGHT_TO_LEFT.test(text)) {
    return text;
  }
  const flip = (run: string) => reverse(run).replaceAll(FORWARD_RUN, reverse);
  return isRightToLeft(text) ? flip(text) : text.replaceAll(BACKWARD_RUN, flip);
}

/** The reordering undoes itself. */
export function toVisualOrder(text: string): string {
  return toReadingOrder(text);
}

function reverse(text: string): string {
  return (text.match(/\P{M}\p{M}*|\p{M}+/gu) ?? []).reverse().join("");
}
