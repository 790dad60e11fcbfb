import { isUtf8 } from "node:buffer";
import { orUndefined } from "../../core/failure.ts";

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
const SAMPLED_RUNS = 400;
/** Read as Latin-1. */
const UTF8_BOM = "\xef\xbb\xbf";

/** The encoding of a file that may be edited, so it accounts for every byte. Undefined for a binary file. */
export async function detectEncoding(bytes: Buffer): Promise<Encoding | undefined> {
  const wide = detectUtf16(bytes);
  if (wide !== undefined || isBinary(bytes)) {
    return wide;
  }
  const unicode = detectUtf8(bytes);
  if (unicode !== undefined) {
    return unicode;
  }
  const { guessLegacyCodec } = await import("./legacy-codec.ts");
  return { codec: guessLegacyCodec(bytes, nonAsciiSample(bytes)), bomLength: 0 };
}

/**
 * A settings or instruction file, however its author's editor saved it. Line endings become LF.
 * Start-up reads these, so the guesser loads only for text that is neither Unicode nor like Western.
 */
export function decodeTypedText(bytes: Buffer): string {
  const unicode = detectUtf16(bytes, true) ?? detectUtf8(bytes);
  const text = unicode ? decodeWith(unicode, bytes) : decodeLegacy(bytes);
  return text.replaceAll(/\r\n?/g, "\n");
}

/** Western text has its accented letters one or two at a time, and other scripts have runs of such bytes. */
function decodeLegacy(bytes: Buffer): string {
  if (!/[\x80-\xff]{4}/.test(bytes.toString("latin1"))) {
    return decodeAs("windows-1252", bytes) ?? "";
  }
  const { guessLegacyCodec } = require("./legacy-codec.ts") as typeof import("./legacy-codec.ts");
  return guessLegacyCodec(bytes, nonAsciiSample(bytes)).decode(bytes).toWellFormed();
}

/** As a browser does: by the byte order mark, the first of the `declared` encodings that exists, or a guess. */
export async function decodeDeclared(bytes: Buffer, declared: (string | undefined)[]): Promise<string> {
  const unicode = detectUtf16(bytes) ?? detectUtf8(bytes);
  for (const name of unicode?.bomLength ? [] : declared) {
    const text = decodeAs(name, bytes);
    if (text !== undefined) {
      return text;
    }
  }
  if (unicode !== undefined) {
    return decodeWith(unicode, bytes);
  }
  // Nothing is written back, so the likeliest encoding serves even if some bytes do not fit it.
  const { guessLegacyCodec, likelyEncodings } = await import("./legacy-codec.ts");
  const sample = nonAsciiSample(bytes);
  return decodeAs(likelyEncodings(sample)[0], bytes) ?? guessLegacyCodec(bytes, sample).decode(bytes);
}

/** Without the byte order mark, and with U+FFFD for each invalid byte. */
export function decodeWith({ codec, bomLength }: Encoding, bytes: Buffer): string {
  return codec.decode(bytes.subarray(bomLength)).toWellFormed();
}

/** Nothing for a name that no decoder has. Bun's types list three names, while it knows all of the web's. */
function decodeAs(name: string | undefined, bytes: Buffer): string | undefined {
  return orUndefined(() => name && new TextDecoder(name as Bun.Encoding).decode(bytes));
}

function isBinary(bytes: Buffer): boolean {
  const head = bytes.toString("latin1", 0, SNIFFED_BYTES);
  const isNoise = !head.startsWith(UTF8_BOM) && isMostlyControls(head) && !isUtf8(bytes);
  return head.includes("\0") || head.startsWith("%PDF-") || isNoise;
}

function detectUtf8(bytes: Buffer): Encoding | undefined {
  const bomLength = bytes.toString("latin1", 0, UTF8_BOM.length) === UTF8_BOM ? UTF8_BOM.length : 0;
  if (isUtf8(bytes)) {
    return { codec: utf8, bomLength };
  }
  return bomLength > 0 || isMostlyUtf8(nonAsciiSample(bytes)) ? { codec: damagedUtf8, bomLength } : undefined;
}

/** With `isText` there is no binary file to rule out, and a first character that takes one byte of its two is proof enough. */
function detectUtf16(bytes: Buffer, isText = false): Encoding | undefined {
  const head = bytes.subarray(0, SNIFFED_BYTES);
  for (const codec of [utf16le, utf16be]) {
    const text = codec.decode(head);
    if (text.includes("\0")) {
      continue;
    }
    if (text.startsWith("\ufeff")) {
      return { codec, bomLength: 2 };
    }
    const mostlyAscii = text.replace(/[^\t\n\r -~]/g, "").length > text.length / 2;
    if (
      (isText && text.charCodeAt(0) <= 0xff) ||
      (head.length % 2 === 0 && mostlyAscii && !isMostlyControls(text))
    ) {
      return { codec, bomLength: 0 };
    }
  }
  return undefined;
}

/** Random bytes are a tenth control codes, and text has next to none. */
function isMostlyControls(text: string): boolean {
  return text.replace(/[^\x01-\x08\x0e-\x1a\x1c-\x1f]/g, "").length > text.length / 20;
}

/** The stretches around bytes over 127: only they tell encodings apart. */
function nonAsciiSample(bytes: Buffer): Buffer {
  const runs = bytes.toString("latin1").matchAll(/[\x80-\xff][^\n]{0,200}/g);
  return Buffer.from([...runs.take(SAMPLED_RUNS)].join("\n"), "latin1");
}

function isMostlyUtf8(sample: Buffer): boolean {
  const found = sample.toString("latin1").match(SEQUENCE_OR_STRAY) ?? [];
  return found.filter((sequence) => sequence.length > 1).length > found.length / 2;
}
