import type { Image } from "../../core/conversation.ts";
import { Failure, errorCode } from "../../core/failure.ts";

const MOST_PIXELS = 100_000_000;
/** Qwen's encoders make a token of each square of 32 pixels, and other families are close to that. */
const PIXELS_PER_TOKEN = 32 * 32;
/** Providers refuse a longer side once a request holds many images. */
const LONGEST_SIDE = 2000;
const PHOTO_FORMATS = ["jpeg", "heic", "avif"];
const PHOTO_QUALITY = 85;

interface Size {
  width: number;
  height: number;
}

export type Scaled = Awaited<ReturnType<typeof scaleImage>>;

/** The largest size of the same shape within the budget. Nothing is enlarged. */
export function fitWithin({ width, height }: Size, tokens: number): Size {
  const byArea = Math.sqrt((tokens * PIXELS_PER_TOKEN) / (width * height));
  const factor = Math.min(1, byArea, LONGEST_SIDE / Math.max(width, height));
  const scale = (side: number) => Math.max(1, Math.floor(side * factor));
  return { width: scale(width), height: scale(height) };
}

/** An upright PNG or JPEG within the budget, which every engine can read. `name` is for errors. */
export async function scaleImage(bytes: Uint8Array, name: string, tokens: number) {
  const open = () => new Bun.Image(bytes, { maxPixels: MOST_PIXELS });
  try {
    const { width, height, format } = await open().metadata();
    const shown = fitWithin({ width, height }, tokens);
    const resized = open().resize(shown.width, shown.height);
    const isPhoto = PHOTO_FORMATS.includes(format);
    const base64 = await (isPhoto ? resized.jpeg({ quality: PHOTO_QUALITY }) : resized.png()).toBase64();
    const image: Image = { mediaType: isPhoto ? "image/jpeg" : "image/png", base64 };
    return { image, original: { width, height }, shown };
  } catch (error) {
    throw new Failure(`${name} ${explain(errorCode(error))}`);
  }
}

function explain(code: string | undefined): string {
  switch (code) {
    case "ERR_IMAGE_TOO_MANY_PIXELS":
      return `has more than ${MOST_PIXELS / 1e6} million pixels, which is the limit.`;
    case "ERR_IMAGE_DECODE_FAILED":
      return "is a damaged image, and cannot be decoded.";
    default:
      return "is not a PNG, JPEG, WebP, GIF or BMP image. For text, SVG or PDF, use read.";
  }
}
