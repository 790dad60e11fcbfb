import { inflateSync } from "node:zlib";

/** Four bytes a pixel: red, green, blue and alpha. */
export interface Pixels {
  width: number;
  height: number;
  data: Uint8Array;
}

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
