import { inflateSync } from "node:zlib";

/** Four bytes a pixel: red, green, blue and alpha. */
export interface Pixels {
  width: number;
  height: number;
  data: Uint8Array;
}

const DEGREE = Math.PI / 180;
const MOST_DEGREES = 15;
/** Tesseract copes with this much, and turning a picture blurs it. */
const HARMLESS_DEGREES = 1;
const MOST_DOTS = 40_000;
const CLEARLY_SHARPER = 1.5;

/** `Bun.Image` gives no raw pixels, so they are read back from the plain 8-bit PNG that it writes. */
export function pixelsOfPng(bytes: Uint8Array): Pixels {
  const png = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  const width = png.readUInt32BE(16);
  const height = png.readUInt32BE(20);
  if (png[24] !== 8 || png[25] !== 6 || png[28] !== 0) {
    throw new Error("the decoder did not give 8-bit RGBA");
  }
  const chunks: Buffer[] = [];
  for (let offset = 8; offset < png.length; offset += png.readUInt32BE(offset) + 12) {
    if (png.toString("latin1", offset + 4, offset + 8) === "IDAT") {
      chunks.push(png.subarray(offset + 8, offset + 8 + png.readUInt32BE(offset)));
    }
  }
  return { width, height, data: unfilter(inflateSync(Buffer.concat(chunks)), width * 4, height) };
}

function unfilter(filtered: Uint8Array, stride: number, height: number): Uint8Array {
  const data = new Uint8Array(stride * height);
  for (let row = 0; row < height; row++) {
    const filter = filtered[row * (stride + 1)] ?? 0;
    for (let column = 0, at = row * stride; column < stride; column++, at++) {
      const left = column < 4 ? 0 : (data[at - 4] ?? 0);
      const above = row === 0 ? 0 : (data[at - stride] ?? 0);
      const corner = column < 4 || row === 0 ? 0 : (data[at - stride - 4] ?? 0);
      data[at] = (filtered[at + row + 1] ?? 0) + predict(filter, left, above, corner);
    }
  }
  return data;
}

function predict(filter: number, left: number, above: number, corner: number): number {
  if (filter < 3) {
    return filter === 0 ? 0 : filter === 1 ? left : above;
  }
  if (filter === 3) {
    return (left + above) >> 1;
  }
  const fromLeft = Math.abs(above - corner);
  const fromAbove = Math.abs(left - corner);
  const fromCorner = Math.abs(left + above - 2 * corner);
  return fromLeft <= fromAbove && fromLeft <= fromCorner ? left : fromAbove <= fromCorner ? above : corner;
}

/** Makes the pixels opaque and grey, with dark marks on a light ground. */
export function toInkOnPaper({ data }: Pixels): void {
  let total = 0;
  for (let at = 0; at < data.length; at += 4) {
    const grey = 0.3 * (data[at] ?? 0) + 0.59 * (data[at + 1] ?? 0) + 0.11 * (data[at + 2] ?? 0);
    const onWhite = Math.round(255 - ((255 - grey) * (data[at + 3] ?? 0)) / 255);
    data[at] = onWhite;
    total += onWhite;
  }
  const isDark = total / (data.length / 4) < 110;
  for (let at = 0; at < data.length; at += 4) {
    const grey = isDark ? 255 - (data[at] ?? 0) : (data[at] ?? 0);
    data[at] = data[at + 1] = data[at + 2] = grey;
    data[at + 3] = 255;
  }
}

export function turnClockwise(pixels: Pixels, quarters: number): Pixels {
  if (quarters === 0) {
    return pixels;
  }
  const { width, height } = pixels;
  const from = new Uint32Array(pixels.data.buffer);
  const to = new Uint32Array(from.length);
  for (let y = 0; y < height; y++) {
    for (let x = 0; x < width; x++) {
      to[x * height + height - 1 - y] = from[y * width + x] ?? 0;
    }
  }
  return turnClockwise({ width: height, height: width, data: new Uint8Array(to.buffer) }, quarters - 1);
}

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
