import { readFileSync } from "node:fs";
import { join } from "node:path";
import { type OCREngine, type TextItem, createOCREngine, layoutFlags } from "tesseract-wasm";
import { Failure, describeError, errorCode } from "../../../core/failure.ts";
import { unpackBundle } from "../../../platform/assets.ts";
import { toPlainLines } from "../layout/markdown.ts";
import { type Piece, quantile, toVisualOrder } from "../layout/piece.ts";
import type { OcrSetup } from "../protocol.ts";
import { findLeftovers, unreadText } from "./leftovers.ts";
import { type Pixels, pixelsOfPng, straighten, toInkOnPaper, turnClockwise } from "./pixels.ts";

/** Text that is the right way up averages about 0.9, and text that is not about 0.4. */
const CONVINCING = 0.65;
/** Lines below this are the grain of a picture. */
const NOISE = 0.45;
const UNREAD = "[unread]";
/** Tesseract's page segmentation modes. */
const LAYOUT = { automatic: "3", oneBlock: "6" };

export interface Reading extends OcrSetup {
  onProgress: (percent: number) => void;
}

let loaded: { file: string | undefined; engine: OCREngine } | undefined;

async function loadEngine({ home, languageFile: file }: Reading): Promise<OCREngine> {
  if (loaded !== undefined && loaded.file === file) {
    return loaded.engine;
  }
  const folder = unpackBundle(home, "ocr");
  const engine = await createOCREngine({ wasmBinary: readFileSync(join(folder, "tesseract-core.wasm")) });
  const path = file ?? join(folder, "eng.traineddata.gz");
  try {
    engine.loadModel(path.endsWith(".gz") ? Bun.gunzipSync(readFileSync(path)) : readFileSync(path));
  } catch (error) {
    throw new Failure(`${path} is not usable OCR language data: ${describeError(error)}`);
  }
  loaded = { file, engine };
  return engine;
}

/** The words in a picture, whichever way up it is, with its skew taken out. */
export async function recognizeWords(picture: Pixels, reading: Reading): Promise<Piece[]> {
  reading.onProgress(0);
  const engine = await loadEngine(reading);
  toInkOnPaper(picture);
  const pixels = straighten(picture);
  let best = { pixels, first: [] as TextItem[], missed: [] as TextItem[], worth: -1 };
  for (const quarters of turnsToTry(engine, pixels)) {
    const turned = turnClockwise(pixels, quarters);
    const first = wordsIn(engine, turned, LAYOUT.automatic, reading);
    const leftovers = findLeftovers(turned, boxesOf(first));
    const missed = leftovers ? wordsIn(engine, leftovers.picture(), LAYOUT.oneBlock, reading) : [];
    const words = [...first, ...missed];
    best = worth(words) > best.worth ? { pixels: turned, first, missed, worth: worth(words) } : best;
    const isConvincing = (among: TextItem[]) => confidenceOf(among) >= CONVINCING && liesFlat(among);
    if (words.length === 0 || isConvincing(first) || isConvincing(words)) {
      break;
    }
  }
  // Leftovers are often the grain of a picture, so each of their words must be sure.
  const found = linesOf(best.missed).map((line) => line.filter((word) => isSure(word, /[\p{L}\p{N}]/u)));
  const lines = [...linesOf(best.first).filter(isText), ...found.filter((line) => line.length > 0)];
  const gaps = unreadText(best.pixels, boxesOf(lines.flat()));
  return toPieces([...lines, ...gaps.map((rect) => [{ rect, text: UNREAD, confidence: 0, flags: 0 }])]);
}

function boxesOf(words: TextItem[]): TextItem["rect"][] {
  return words.map(({ rect }) => rect);
}

function isSure({ confidence, text }: TextItem, shape: RegExp): boolean {
  return confidence >= CONVINCING && shape.test(text);
}

function wordsIn(engine: OCREngine, pixels: Pixels, layout: string, { onProgress }: Reading): TextItem[] {
  engine.loadImage(pixels);
  engine.setVariable("tessedit_pageseg_mode", layout);
  let reported = 0;
  return engine
    .getTextBoxes("word", (percent) => percent >= reported + 5 && onProgress((reported = percent)))
    .filter((word) => word.text.trim() !== "");
}

/** One long foreign word can pull down the average of a line whose other words are sure. */
function isText(line: TextItem[]): boolean {
  const sure = line.filter((word) => isSure(word, /[\p{L}\p{N}]{2}/u));
  return confidenceOf(line) >= NOISE || (sure.length > 1 && sure.length * 2 >= line.length);
}

/** Tesseract's guess is rough and knows only Latin letters, so it merely says what to try first. */
function turnsToTry(engine: OCREngine, pixels: Pixels): Set<number> {
  engine.loadImage(pixels);
  const { rotation, confidence } = engine.getOrientation();
  return new Set([confidence > 0 ? (4 - rotation / 90) % 4 : 0, 0, 2, 1, 3]);
}

function confidenceOf(words: TextItem[]): number {
  const characters = words.reduce((sum, word) => sum + word.text.length, 0);
  return words.reduce((sum, word) => sum + word.confidence * word.text.length, 0) / characters;
}

/** Tesseract reads some sideways text well, but then its boxes say nothing of the layout. */
function liesFlat(words: TextItem[]): boolean {
  const tall = words.filter(
    ({ text, rect }) => text.length > 3 && rect.bottom - rect.top > rect.right - rect.left,
  );
  return tall.length * 4 <= words.length;
}

function worth(words: TextItem[]): number {
  const sure = words.filter((word) => word.confidence >= CONVINCING && word.text.length > 2);
  return sure.reduce((sum, word) => sum + word.text.length, 0) * (liesFlat(words) ? 1 : 0.5);
}

function linesOf(words: TextItem[]): TextItem[][] {
  const lines: TextItem[][] = [];
  for (const word of words) {
    if (lines.length === 0 || word.flags & layoutFlags.StartOfLine) {
      lines.push([]);
    }
    lines.at(-1)?.push(word);
  }
  return lines;
}

function slopeOf(lines: TextItem[][]): number {
  const slopes = lines.flatMap((line) =>
    line.flatMap(({ rect }, index) => {
      const far = line[index + Math.max(2, line.length >> 1)]?.rect;
      const run = far ? (far.left + far.right - rect.left - rect.right) / 2 : 0;
      return far && run !== 0 ? [(far.bottom - rect.bottom) / run] : [];
    }),
  );
  return quantile(slopes, 0.5);
}

/** A word's box depends on its letters, so the baseline and the size come from its whole line. */
function toPieces(lines: TextItem[][]): Piece[] {
  const slope = slopeOf(lines);
  const level = (y: number, { rect }: TextItem) => y - (slope * (rect.left + rect.right)) / 2;
  const measured = lines.map((line) => {
    const baseline = quantile(
      line.map((word) => level(word.rect.bottom, word)),
      0.3,
    );
    const ascent =
      baseline -
      quantile(
        line.map((word) => level(word.rect.top, word)),
        0.25,
      );
    return { line, baseline, size: Math.max(1, ascent / 0.72) };
  });
  const usual = quantile(
    measured.flatMap(({ line, size }) => line.map(() => size)),
    0.5,
  );
  let order = 0;
  return measured.flatMap(({ line, baseline, size }) =>
    line.map(({ text, rect }) => ({
      text: toVisualOrder(text.trim()),
      left: rect.left + slope * rect.bottom,
      right: rect.right + slope * rect.bottom,
      baseline,
      size: size > usual * 0.6 && size < usual * 1.3 ? usual : size,
      bold: false,
      fixed: false,
      spaced: true,
      order: order++,
    })),
  );
}

const MOST_PIXELS = 100_000_000;
/** A screenshot's small text reads far better enlarged, and a photograph's reads no worse reduced. */
const WORKING_PIXELS = 6_000_000;
const MOST_ENLARGEMENT = 2;
const LONGEST_SIDE = 16_000;

export async function readImage(bytes: Uint8Array, reading: Reading): Promise<string> {
  return toPlainLines(await recognizeWords(pixelsOfPng(await scaledPng(bytes)), reading));
}

async function scaledPng(bytes: Uint8Array): Promise<Uint8Array> {
  const open = () => new Bun.Image(bytes, { maxPixels: MOST_PIXELS });
  try {
    const { width, height } = await open().metadata();
    const longest = Math.max(width, height);
    const scale = Math.min(
      MOST_ENLARGEMENT,
      Math.sqrt(WORKING_PIXELS / (width * height)),
      LONGEST_SIDE / longest,
    );
    const side = Math.ceil(longest * scale);
    return await open().resize(side, side, { fit: "inside" }).png({ compressionLevel: 0 }).bytes();
  } catch (error) {
    if (errorCode(error) === "ERR_IMAGE_TOO_MANY_PIXELS") {
      throw new Failure(`The image is over the limit of ${MOST_PIXELS / 1e6} million pixels.`);
    }
    throw new Failure(`The image cannot be decoded: ${describeError(error)}`);
  }
}
