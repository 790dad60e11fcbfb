import { isUtf8 } from "node:buffer";

/** An encoding. For any piece of decoded text, `byteLength` is the number of bytes that it came from. */
export interface Codec {
  name: string;
  decode(bytes: Buffer): string;
  encode(text: string): Buffer;
  byteLength(text: string): number;
}

export interface Encoding {
  codec: Codec;
  bomLength: number;
}

const utf8: Codec = {
  name: "UTF-8",
  decode: (bytes) => bytes.toString("utf8"),
  encode: (text) => Buffer.from(text),
  byteLength: (text) => Buffer.byteLength(text),
};

/** Over bytes read as Latin-1: a valid UTF-8 sequence, or else one stray byte. */
const SEQUENCE_OR_STRAY =
  /[\xc2-\xdf][\x80-\xbf]|(?:\xe0[\xa0-\xbf]|\xed[\x80-\x9f]|[\xe1-\xec\xee\xef][\x80-\xbf]|(?:\xf0[\x90-\xbf]|[\xf1-\xf3][\x80-\xbf]|\xf4[\x80-\x8f])[\x80-\xbf])[\x80-\xbf]|[\x80-\xff]/g;

/** Each stray byte becomes a lone surrogate, which no valid sequence can give. */
const damagedUtf8: Codec = {
  ...utf8,
  name: "UTF-8 with invalid bytes",
  decode: (bytes) =>
    bytes
      .toString("latin1")
      .replace(SEQUENCE_OR_STRAY, (found) =>
        found.length === 1 ? "\udc80" : Buffer.from(found, "latin1").toString(),
      ),
  byteLength: (text) => Buffer.byteLength(text.replace(/\p{Surrogate}/gu, "?")),
};

const utf16le: Codec = {
  name: "UTF-16LE",
  decode: (bytes) => bytes.toString("utf16le"),
  encode: (text) => Buffer.from(text, "utf16le"),
  byteLength: (text) => text.length * 2,
};

const utf16be: Codec = {
  ...utf16le,
  name: "UTF-16BE",
  decode: (bytes) => utf16le.decode(Buffer.from(bytes.subarray(0, bytes.length & ~1)).swap16()),
  encode: (text) => utf16le.encode(text).swap16(),
};

/** As much as git looks at to tell text from binary. */
const SNIFFED_BYTES = 8000;

/** Undefined for a binary file. */
export async function detectEncoding(bytes: Buffer): Promise<Encoding | undefined> {
  const head = bytes.subarray(0, SNIFFED_BYTES);
  const wide = detectUtf16(head);
  if (wide !== undefined) {
    return wide;
  }
  if (head.includes(0) || head.toString("latin1", 0, 5) === "%PDF-") {
    return undefined;
  }
  const bomLength = head.toString("hex", 0, 3) === "efbbbf" ? 3 : 0;
  if (isUtf8(bytes)) {
    return { codec: utf8, bomLength };
  }
  if (bomLength === 0 && isMostlyControls(head.toString("latin1"))) {
    return undefined;
  }
  const sample = nonAsciiSample(bytes);
  if (bomLength > 0 || isMostlyUtf8(sample)) {
    return { codec: damagedUtf8, bomLength };
  }
  const { guessLegacyCodec } = await import("./legacy-codec.ts");
  return { codec: guessLegacyCodec(bytes, Buffer.from(sample, "latin1")), bomLength };
}

function detectUtf16(head: Buffer): Encoding | undefined {
  for (const codec of [utf16le, utf16be]) {
    const text = codec.decode(head);
    if (text.includes("\0")) {
      continue;
    }
    if (text.startsWith("\ufeff")) {
      return { codec, bomLength: 2 };
    }
    const mostlyAscii = text.replace(/[^\t\n\r -~]/g, "").length > text.length / 2;
    if (head.length % 2 === 0 && mostlyAscii && !isMostlyControls(text)) {
      return { codec, bomLength: 0 };
    }
  }
  return undefined;
}

/** Random bytes are a tenth control codes, and text has next to none. */
function isMostlyControls(text: string): boolean {
  return text.replace(/[^\x01-\x08\x0e-\x1a\x1c-\x1f]/g, "").length > text.length / 20;
}

const SAMPLED_RUNS = 400;

/** The stretches around bytes over 127, read as Latin-1: only they tell encodings apart. */
function nonAsciiSample(bytes: Buffer): string {
  const runs = bytes.toString("latin1").matchAll(/[\x80-\xff][^\n]{0,200}/g);
  return [...runs.take(SAMPLED_RUNS)].join("\n");
}

function isMostlyUtf8(sample: string): boolean {
  const found = sample.match(SEQUENCE_OR_STRAY) ?? [];
  return found.filter((sequence) => sequence.length > 1).length > found.length / 2;
}
