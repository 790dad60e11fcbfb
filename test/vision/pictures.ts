import { crc32, deflateSync } from "node:zlib";

/** A PNG whose pixels `colourAt` gives as red, green, blue and alpha. `claimed` is the size that its header states. */
export function png(width, height, colourAt, claimed = [width, height]) {
  const rows = Buffer.alloc(height * (1 + 4 * width));
  for (let y = 0; y < height; y++) {
    for (let x = 0; x < width; x++) {
      rows.set(colourAt(x, y), y * (1 + 4 * width) + 1 + 4 * x);
    }
  }
  const header = Buffer.concat([...claimed.map(word), Buffer.of(8, 6, 0, 0, 0)]);
  return Buffer.concat([
    Buffer.from("89504e470d0a1a0a", "hex"),
    chunk("IHDR", header),
    chunk("IDAT", deflateSync(rows)),
    chunk("IEND", Buffer.alloc(0)),
  ]);
}

/** Squares of seeded colours, large enough that no encoder averages them away. */
export const tiles = (width, height, seed = 1) =>
  png(width, height, (x, y) => [...word(crc32(`${seed} ${x >> 6} ${y >> 6}`)).subarray(1), 255]);

export const asImage = (file) => ({ mediaType: "image/png", base64: file.toString("base64") });

function word(value) {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

function chunk(type, data) {
  const body = Buffer.concat([Buffer.from(type), data]);
  return Buffer.concat([word(data.length), body, word(crc32(body))]);
}
