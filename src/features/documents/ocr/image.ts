import { Failure, describeError, errorCode } from "../../../core/failure.ts";
import { toPlainLines } from "../layout/markdown.ts";
import { pixelsOfPng } from "./pixels.ts";
import { type Reading, recognizeWords } from "./recognize.ts";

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
