import { analyse } from "chardet";
import iconv from "iconv-lite";
import type { Codec } from "./codec.ts";

/** In the order that settles a tie. Each pattern is what a few characters of real text look like. */
const MULTI_BYTE: Record<string, RegExp> = {
  Shift_JIS: /[\u3040-\u30ff\u4e00-\u9fff]{2}/,
  "EUC-JP": /[\u3040-\u30ff]{2}/,
  "EUC-KR": /^[^\u4e00-\u9fff]*[\uac00-\ud7a3]{2}[^\u4e00-\u9fff]*$/,
  GB18030: /[\u4e00-\u9fff]{2}/,
  Big5: /[\u4e00-\u9fff]{2}/,
};

/** chardet gives this much to any multi-byte encoding in which a short sample is merely valid. */
const MERELY_VALID = 10;

/** Alphabets that are written wholly in bytes over 127. */
const NON_LATIN = /^(?:windows-125[1356]|ISO-8859-[5-8]|KOI8-R)$/;
const OTHER_LATIN = /^(?:windows-125[04]|ISO-8859-[29])$/;
const SHORTEST_TELLING_SAMPLE = 200;

/**
 * The likeliest encoding of text that is not Unicode. A wrong guess shows wrong letters but loses
 * nothing, since bytes outside an edit are copied and never encoded again.
 */
export function guessLegacyCodec(bytes: Buffer, sample: Buffer): Codec {
  const likely = likelyEncodings(sample);
  // Text in a one-byte encoding is seldom valid in a multi-byte one for more than a word or two.
  const candidates = new Set([...likely, ...Object.keys(MULTI_BYTE)]);
  const multiByte = [...candidates].find((name) => fitsMultiByte(name, bytes, sample));
  const singleByte = likely.find((name) => !(name in MULTI_BYTE)) ?? "";
  return codecNamed(multiByte ?? (isCredible(singleByte, sample) ? singleByte : "windows-1252"));
}

/** The likeliest first. */
export function likelyEncodings(sample: Buffer): string[] {
  return analyse(sample)
    .filter(({ confidence }) => confidence > MERELY_VALID)
    .map(({ name }) => name);
}

/** On a few words chardet's letter statistics are noise, and Western text is by far the most common. */
function isCredible(name: string, sample: Buffer): boolean {
  if (NON_LATIN.test(name)) {
    return /[\x80-\xff]{4}/.test(sample.toString("latin1"));
  }
  return OTHER_LATIN.test(name) && sample.length >= SHORTEST_TELLING_SAMPLE;
}

function fitsMultiByte(name: string, bytes: Buffer, sample: Buffer): boolean {
  if (!MULTI_BYTE[name]?.test(iconv.decode(sample, name))) {
    return false;
  }
  const text = iconv.decode(bytes, name);
  if (text.includes("\ufffd")) {
    return false;
  }
  // A character may have two codes. Offsets hold as long as both are equally long.
  const again = iconv.encode(text, name);
  return again.length === bytes.length && iconv.decode(again, name) === text;
}

function codecNamed(name: string): Codec {
  const encode = (text: string) => iconv.encode(text, name);
  return {
    name,
    decode: (bytes) => iconv.decode(bytes, name, { stripBOM: false }),
    encode,
    byteLength: (text) => (name in MULTI_BYTE ? encode(text).length : text.length),
  };
}
