// Tesseract's layout analysis drops what it takes for noise or a picture, such as a narrow column or a ruled table.
import type { TextItem } from "tesseract-wasm";
import { quantile } from "../layout/piece.ts";
import type { Pixels } from "./pixels.ts";

type Box = TextItem["rect"];

/** Connected ink. `dots` counts its pixels. */
interface Blot extends Box {
  dots: number;
}

/** Blots of the size of letters, side by side. */
interface Run extends Box {
  letters: Box[];
}

/** In pixels, for a page on which nothing was read. */
const LETTER_HEIGHTS = { least: 12, most: 80 };
/** More than any page of text has. */
const MOST_LETTERS = 20_000;
const LEAST_LETTERS = 3;

/** The ink that could be text and lies under none of `words`, and a picture of it alone. */
export function findLeftovers(
  pixels: Pixels,
  words: Box[],
): { runs: Run[]; picture: () => Pixels } | undefined {
  const blots = blotsOf(pixels);
  const heights = (words.length > 0 ? words : blots).map(heightOf);
  const plausible = heights.filter(
    (height) => words.length > 0 || (height >= LETTER_HEIGHTS.least && height <= LETTER_HEIGHTS.most),
  );
  const size = quantile(plausible, 0.6);
  const isSmall = (blot: Box) => heightOf(blot) <= size * 1.6 && blot.right - blot.left <= size * 3;
  const pictures = blots.filter(
    (blot) => heightOf(blot) > size * 3 && blot.dots > heightOf(blot) * (blot.right - blot.left) * 0.25,
  );
  const isTaken = coverOf(pixels, [...words, ...pictures], size * 0.3);
  const unread = blots.filter((blot) => isSmall(blot) && !isTaken(blot));
  const letters = unread.filter((blot) => heightOf(blot) >= size * 0.5);
  if (letters.length === 0 || letters.length > MOST_LETTERS) {
    return undefined;
  }
  const runs = runsOf(letters, size);
  return { runs, picture: () => copyOf(pixels, unread.filter(coverOf(pixels, runs, size * 0.5))) };
}

/** The runs that `words` leave unread and that stand as text does: on a baseline, or down a column. */
export function unreadText(pixels: Pixels, words: Box[]): Box[] {
  const runs = findLeftovers(pixels, words)?.runs ?? [];
  const isNear = (first: number, second: number, run: Run) => Math.abs(first - second) < heightOf(run) * 0.15;
  return runs.filter((run) => {
    const baseline = quantile(
      run.letters.map(({ bottom }) => bottom),
      0.5,
    );
    const level = run.letters.filter(({ bottom }) => isNear(bottom, baseline, run)).length;
    const stacked = () =>
      runs.filter(
        (other) => isNear(other.left, run.left, run) && isNear(heightOf(other), heightOf(run), run),
      );
    return level >= run.letters.length * 0.6 && (level >= LEAST_LETTERS || stacked().length >= LEAST_LETTERS);
  });
}

function heightOf({ top, bottom }: Box): number {
  return bottom - top;
}

/** Returns whether a box has its centre within `margin` of any of `boxes`. */
function coverOf({ width, height }: Pixels, boxes: Box[], margin: number): (box: Box) => boolean {
  const covered = new Uint8Array(width * height);
  const reach = Math.round(margin);
  for (const { left, top, right, bottom } of boxes) {
    for (let y = Math.max(0, top - reach); y < Math.min(height, bottom + reach); y++) {
      covered.fill(1, y * width + Math.max(0, left - reach), y * width + Math.min(width, right + reach));
    }
  }
  return ({ left, top, right, bottom }) =>
    covered[((top + bottom) >> 1) * width + ((left + right) >> 1)] === 1;
}

function blotsOf({ width, height, data }: Pixels): Blot[] {
  const sample = Array.from(
    { length: 997 },
    (_, index) => data[Math.floor((index / 997) * width * height) * 4] ?? 255,
  );
  const darkest = quantile(sample, 0.6) * 0.65;
  const ink = new Uint8Array(width * height);
  for (let place = 0; place < ink.length; place++) {
    ink[place] = Number((data[place * 4] ?? 255) < darkest);
  }
  const blots: Blot[] = [];
  for (let place = ink.indexOf(1); place !== -1; place = ink.indexOf(1, place)) {
    blots.push(takeBlot(ink, width, place));
  }
  return blots;
}

/** Clears the ink that is connected to `start`. */
function takeBlot(ink: Uint8Array, width: number, start: number): Blot {
  const blot = { left: width, top: Math.floor(start / width), right: 0, bottom: 0, dots: 0 };
  const pending = [start];
  const visit = (place: number) => {
    if (ink[place] === 1) {
      ink[place] = 0;
      pending.push(place);
    }
  };
  ink[start] = 0;
  for (let place = pending.pop(); place !== undefined; place = pending.pop()) {
    const x = place % width;
    blot.left = Math.min(blot.left, x);
    blot.right = Math.max(blot.right, x + 1);
    blot.bottom = Math.max(blot.bottom, (place - x) / width + 1);
    blot.dots += 1;
    for (let next = place - Math.min(x, 1); next <= place + Math.min(width - 1 - x, 1); next++) {
      visit(next - width);
      visit(next);
      visit(next + width);
    }
  }
  return blot;
}

function runsOf(letters: Box[], size: number): Run[] {
  const runs: Run[] = [];
  let open: Run[] = [];
  for (const letter of letters.toSorted((first, second) => first.left - second.left)) {
    const { left, top, right, bottom } = letter;
    open = open.filter((run) => left - run.right < size);
    const run = open.find((each) => each.top < (top + bottom) / 2 && (top + bottom) / 2 < each.bottom);
    if (run === undefined) {
      const opened = { left, top, right, bottom, letters: [letter] };
      runs.push(opened);
      open.push(opened);
    } else {
      run.top = Math.min(run.top, top);
      run.right = Math.max(run.right, right);
      run.bottom = Math.max(run.bottom, bottom);
      run.letters.push(letter);
    }
  }
  return runs;
}

/** White, but for `boxes` and the soft edge of their ink. */
function copyOf({ width, height, data }: Pixels, boxes: Box[]): Pixels {
  const copy = new Uint8Array(data.length).fill(255);
  for (const { left, top, right, bottom } of boxes) {
    for (let y = Math.max(0, top - 1); y < Math.min(height, bottom + 1); y++) {
      const start = (y * width + Math.max(0, left - 1)) * 4;
      copy.set(data.subarray(start, (y * width + Math.min(width, right + 1)) * 4), start);
    }
  }
  return { width, height, data: copy };
}
