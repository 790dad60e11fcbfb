import { readSync, statSync } from "node:fs";
import { Failure, describeError, errorCode } from "../../../core/failure.ts";
import { formatBytes } from "../../../core/text.ts";
import { withFile } from "../../../platform/paths.ts";

export interface GgufHeader {
  /** Only the keys that match `KEPT_KEYS`, and `CHAT_TEMPLATE` without its text. */
  values: Map<string, string | number>;
  tensors: number;
}

const KEPT_KEYS =
  /^(general\.(architecture|type|alignment)|split\.(no|count)|[^.]+\.(pooling_type|context_length))$/;

export const CHAT_TEMPLATE = "tokenizer.chat_template";

const TYPE = { u16: 2, u32: 4, string: 8, array: 9 };
/** Bytes in a value of each type. Strings and arrays have no fixed size. */
const VALUE_BYTES = [1, 1, 2, 2, 4, 4, 4, 1, undefined, undefined, 8, 8, 8];

/** Each is far above any real model's, and low enough that a damaged file is refused quickly. */
const MOST = { keys: 65_536, tensors: 1 << 20, items: 1 << 24, name: 65_535, text: 1 << 30, dimensions: 4 };

const LOOKALIKES: [RegExp, string][] = [
  [/^(\xef\xbb\xbf)?\s*<(!doctype|html|head|body)/i, "it is an HTML page, so its download went wrong"],
  [/^version https:\/\/git-lfs/, "it is a Git LFS pointer. Fetch the real file with: git lfs pull"],
  [/^.{4}\0{4}\{\s*"/s, "it is a safetensors file. Look for a GGUF conversion of this model"],
  [/^(lmgg|fmgg|tjgg)/, "it is in the older GGML format. Look for a GGUF conversion of this model"],
];

const WINDOW_BYTES = 256 * 1024;

/** For each of ggml's tensor types, the weights and the bytes in one block. A test holds it to the library. */
export const TENSOR_BLOCKS: Record<number, [weights: number, bytes: number]> = {
  0: [1, 4], // F32
  1: [1, 2], // F16
  2: [32, 18], // Q4_0
  3: [32, 20], // Q4_1
  6: [32, 22], // Q5_0
  7: [32, 24], // Q5_1
  8: [32, 34], // Q8_0
  9: [32, 36], // Q8_1
  10: [256, 84], // Q2_K
  11: [256, 110], // Q3_K
  12: [256, 144], // Q4_K
  13: [256, 176], // Q5_K
  14: [256, 210], // Q6_K
  15: [256, 292], // Q8_K
  16: [256, 66], // IQ2_XXS
  17: [256, 74], // IQ2_XS
  18: [256, 98], // IQ3_XXS
  19: [256, 50], // IQ1_S
  20: [32, 18], // IQ4_NL
  21: [256, 110], // IQ3_S
  22: [256, 82], // IQ2_S
  23: [256, 136], // IQ4_XS
  24: [1, 1], // I8
  25: [1, 2], // I16
  26: [1, 4], // I32
  27: [1, 8], // I64
  28: [1, 8], // F64
  29: [256, 56], // IQ1_M
  30: [1, 2], // BF16
  34: [256, 54], // TQ1_0
  35: [256, 66], // TQ2_0
  39: [32, 17], // MXFP4
  40: [64, 36], // NVFP4
  41: [128, 18], // Q1_0
  42: [64, 18], // Q2_0
};

/** What is wrong with the file, worded to follow its path. */
class Defect extends Error {}

/** Reads a GGUF file's header, and checks that the file holds all the data that the header announces. */
export function readGgufHeader(path: string): GgufHeader {
  try {
    const size = sizeOfFile(path);
    return withFile(path, "r", (descriptor) => parse(new HeaderReader(descriptor, size)));
  } catch (error) {
    throw new Failure(`${path} ${describeDefect(error)}.`);
  }
}

function describeDefect(error: unknown): string {
  if (error instanceof Defect) {
    return error.message;
  }
  if (error instanceof EndOfFile) {
    return "is truncated: it ends inside its header. Download it again";
  }
  const code = errorCode(error);
  if (code === "ENOENT" || code === "ENOTDIR") {
    return "does not exist. A model is a GGUF file, or hf:OWNER/REPO[:QUANT]";
  }
  return `cannot be read: ${code === "EACCES" ? "permission denied" : describeError(error)}`;
}

/** Asked before opening, since opening a named pipe would wait for ever. */
function sizeOfFile(path: string): number {
  const status = statSync(path);
  if (!status.isFile()) {
    throw new Defect(`is ${status.isDirectory() ? "a folder" : "a device, pipe or socket"}, not a GGUF file`);
  }
  if (status.size === 0) {
    throw new Defect("is empty. Download it again");
  }
  return status.size;
}

function parse(reader: HeaderReader): GgufHeader {
  checkFormat(reader);
  const tensors = bounded(reader.u64(), MOST.tensors, "number of tensors");
  const values = readValues(reader, bounded(reader.u64(), MOST.keys, "number of keys"));
  const alignment = Number(values.get("general.alignment") ?? 32);
  if (!Number.isInteger(Math.log2(alignment))) {
    throw damaged("its alignment is not a power of two");
  }
  let dataBytes = 0;
  for (let tensor = 0; tensor < tensors; tensor++) {
    dataBytes = Math.max(dataBytes, readTensorEnd(reader));
  }
  const needed = Math.ceil(reader.position / alignment) * alignment + dataBytes;
  if (tensors > 0 && reader.size < needed) {
    const missing = formatBytes(bounded(needed, Number.MAX_SAFE_INTEGER, "size") - reader.size);
    throw new Defect(
      `is truncated: it lacks the last ${missing} of ${formatBytes(needed)}. Download it again`,
    );
  }
  return { values, tensors };
}

function checkFormat(reader: HeaderReader): void {
  const opening = reader.text(Math.min(reader.size, 256), "latin1");
  if (!"GGUF".startsWith(opening.slice(0, 4))) {
    const reason = LOOKALIKES.find(([pattern]) => pattern.test(opening))?.[1];
    throw new Defect(`is not a GGUF file${reason === undefined ? "" : `: ${reason}`}`);
  }
  reader.position = 4;
  const version = reader.u32();
  if (version === 2 << 24 || version === 3 << 24) {
    throw new Defect("is a big-endian GGUF file, which this machine cannot run");
  }
  if (version !== 2 && version !== 3) {
    throw new Defect(`is GGUF version ${version}, and plank reads versions 2 and 3`);
  }
}

function readValues(reader: HeaderReader, count: number): GgufHeader["values"] {
  const values: GgufHeader["values"] = new Map();
  for (let index = 0; index < count; index++) {
    const key = readName(reader);
    const type = reader.u32();
    if (key === CHAT_TEMPLATE) {
      values.set(key, "");
    }
    if (KEPT_KEYS.test(key) && type === TYPE.string) {
      values.set(key, readName(reader));
    } else if (KEPT_KEYS.test(key) && (type === TYPE.u16 || type === TYPE.u32)) {
      values.set(key, type === TYPE.u16 ? reader.u16() : reader.u32());
    } else if (type === TYPE.array) {
      skipValues(reader, reader.u32(), bounded(reader.u64(), MOST.items, "length of a list"));
    } else {
      skipValues(reader, type, 1);
    }
  }
  return values;
}

function readName(reader: HeaderReader): string {
  return reader.text(bounded(reader.u64(), MOST.name, "length of a name"));
}

function skipValues(reader: HeaderReader, type: number, count: number): void {
  if (type === TYPE.string) {
    let left = count;
    while (left > 0) {
      reader.skip(bounded(reader.u64(), MOST.text, "length of a string"));
      left -= 1 + reader.skipBufferedStrings(left - 1);
    }
    return;
  }
  const bytes = VALUE_BYTES[type];
  if (bytes === undefined) {
    throw damaged(`its header has a value of unknown type ${type}`);
  }
  reader.skip(count * bytes);
}

/** Where the tensor's data ends, counted from the start of all data. */
function readTensorEnd(reader: HeaderReader): number {
  reader.skip(bounded(reader.u64(), MOST.name, "length of a name"));
  let weights = 1;
  for (let left = bounded(reader.u32(), MOST.dimensions, "number of dimensions"); left > 0; left--) {
    weights *= reader.u64();
  }
  const type = reader.u32();
  const block = TENSOR_BLOCKS[type];
  if (block === undefined) {
    throw new Defect(`has weights of type ${type}, which this plank cannot run. Try another quantisation`);
  }
  return reader.u64() + Math.ceil(weights / block[0]) * block[1];
}

function bounded(count: number, most: number, what: string): number {
  if (count > most) {
    throw damaged(`its header gives an impossible ${what}`);
  }
  return count;
}

function damaged(reason: string): Defect {
  return new Defect(`is damaged: ${reason}. Download it again`);
}

/** The file ends before something that it announced. */
class EndOfFile extends Error {}

/** Reads little-endian values from the start of a file, through a window of fixed size. */
class HeaderReader {
  position = 0;
  private readonly window = Buffer.allocUnsafeSlow(WINDOW_BYTES);
  private readonly view = new DataView(this.window.buffer);
  private windowStart = 0;
  private windowEnd = 0;

  constructor(
    private readonly descriptor: number,
    readonly size: number,
  ) {}

  u16(): number {
    return this.view.getUint16(this.take(2), true);
  }

  u32(): number {
    return this.view.getUint32(this.take(4), true);
  }

  /** Inexact above 2^53, which is far past the size of any file. */
  u64(): number {
    const at = this.take(8);
    return this.view.getUint32(at, true) + this.view.getUint32(at + 4, true) * 2 ** 32;
  }

  /** `length` must fit in the window. */
  text(length: number, encoding: "utf8" | "latin1" = "utf8"): string {
    const at = this.take(length);
    return this.window.toString(encoding, at, at + length);
  }

  skip(length: number): void {
    if (length > this.size - this.position) {
      throw new EndOfFile();
    }
    this.position += length;
  }

  /**
   * Skips up to `count` strings, while they are under 256 bytes and lie in the window, and returns how many.
   * A vocabulary is half a million of them, and a DataView would cost a call for each.
   */
  skipBufferedStrings(count: number): number {
    const { window } = this;
    // `| 0` tells the compiler that these are small integers.
    const end = (this.windowEnd - this.windowStart) | 0;
    const start = Math.min(this.position - this.windowStart, end) | 0;
    let at = start;
    let skipped = 0;
    while (skipped < count && at + 8 <= end) {
      let upperBytes = 0;
      for (let byte = 1; byte < 8; byte++) {
        upperBytes |= window[at + byte] ?? 0;
      }
      const next = at + 8 + (window[at] ?? 0);
      if (next > end || upperBytes !== 0) {
        break;
      }
      at = next;
      skipped += 1;
    }
    this.position += at - start;
    return skipped;
  }

  /** Moves past `length` bytes, and returns where they lie in the window. */
  private take(length: number): number {
    if (this.position + length > this.windowEnd) {
      this.windowStart = this.position;
      this.windowEnd = this.position + readSync(this.descriptor, this.window, 0, WINDOW_BYTES, this.position);
      if (this.position + length > this.windowEnd) {
        throw new EndOfFile();
      }
    }
    this.position += length;
    return this.position - length - this.windowStart;
  }
}
