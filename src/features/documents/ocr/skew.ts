import type { Pixels } from "./pixels.ts";

const DEGREE = Math.PI / 180;
const MOST_DEGREES = 15;
/** Tesseract copes with this much, and turning a picture blurs it. */
const HARMLESS_DEGREES = 1;
const MOST_DOTS = 40_000;
const CLEARLY_SHARPER = 1.5;

/** Levels grey pixels whose lines of text slope, since Tesseract may find no text at all in those. */
export function straighten(pixels: Pixels): Pixels {
  const dots = inkDots(pixels);
  let best = { degrees: 0, sharpness: sharpnessAt(0, dots, pixels) * CLEARLY_SHARPER };
  for (let degrees = -MOST_DEGREES; degrees <= MOST_DEGREES; degrees += 0.5) {
    const sharpness = sharpnessAt(degrees * DEGREE, dots, pixels);
    best = sharpness > best.sharpness ? { degrees, sharpness } : best;
  }
  return Math.abs(best.degrees) > HARMLESS_DEGREES ? turnBack(pixels, best.degrees * DEGREE) : pixels;
}

/** An even sample of the dark pixels, by their place in the picture. */
function inkDots({ data }: Pixels): number[] {
  let dots: number[] = [];
  for (let place = 0, seen = 0, step = 1; place * 4 < data.length; place++) {
    if ((data[place * 4] ?? 255) < 128 && seen++ % step === 0 && dots.push(place) > MOST_DOTS) {
      dots = dots.filter((_, index) => index % 2 === 0);
      step *= 2;
    }
  }
  return dots;
}

/** Seen along its lines, text is abrupt stripes of ink. The page may lie on its side, so both axes count. */
function sharpnessAt(angle: number, dots: number[], { width, height }: Pixels): number {
  const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
  const span = width + height;
  const stripes = new Int32Array(span * 2);
  for (const place of dots) {
    const x = place % width;
    const y = (place - x) / width;
    const row = (span + y * cos - x * sin) >> 1;
    const column = span + ((span + x * cos + y * sin) >> 1);
    stripes[row] = (stripes[row] ?? 0) + 1;
    stripes[column] = (stripes[column] ?? 0) + 1;
  }
  return stripes.reduce((sum, ink, index) => sum + (ink - (stripes[index - 1] ?? 0)) ** 2, 0);
}

/** The picture grows, so that its corners are kept. */
function turnBack(from: Pixels, angle: number): Pixels {
  const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
  const width = Math.ceil(from.width * cos + from.height * Math.abs(sin));
  const height = Math.ceil(from.height * cos + from.width * Math.abs(sin));
  const turned = new Uint32Array(width * height);
  for (let y = 0; y < height; y++) {
    for (let x = 0; x < width; x++) {
      const across = x - width / 2;
      const down = y - height / 2;
      const grey = greyAt(
        from,
        from.width / 2 + across * cos - down * sin,
        from.height / 2 + across * sin + down * cos,
      );
      turned[y * width + x] = 0xff_00_00_00 + grey * 0x01_01_01;
    }
  }
  return { width, height, data: new Uint8Array(turned.buffer) };
}

/** Blends the four nearest pixels. All is white beyond the edge. */
function greyAt({ width, height, data }: Pixels, x: number, y: number): number {
  if (x < 0 || y < 0 || x >= width - 1 || y >= height - 1) {
    return 255;
  }
  const at = (Math.floor(y) * width + Math.floor(x)) * 4;
  const below = at + width * 4;
  const upper = blend(data[at], data[at + 4], x % 1);
  return Math.round(blend(upper, blend(data[below], data[below + 4], x % 1), y % 1));
}

function blend(first: number | undefined, second: number | undefined, share: number): number {
  return (first ?? 255) * (1 - share) + (second ?? 255) * share;
}
