import { Failure } from "../../core/failure.ts";
import { type Codec, type Encoding, detectEncoding } from "./codec.ts";

/** Puts `text` in place of the characters from `start` up to `end`. */
export interface Splice {
  start: number;
  end: number;
  text: string;
}

/** `splices` are in order, and do not overlap. */
export function applySplices(text: string, splices: Splice[]): string {
  return splices.reduceRight(
    (rest, each) => rest.slice(0, each.start) + each.text + rest.slice(each.end),
    text,
  );
}

/** A file's bytes, and the text that they spell. */
export class TextFile {
  /** What the model sees and matches: no BOM, LF line endings, and U+FFFD for each invalid byte. */
  readonly text: string;
  /** With the file's own line endings. */
  readonly raw: string;
  readonly #bytes: Buffer;
  readonly #codec: Codec;
  readonly #bomLength: number;
  readonly #usesBareReturns: boolean;

  /** Undefined for a binary file. */
  static async decode(bytes: Buffer): Promise<TextFile | undefined> {
    const encoding = await detectEncoding(bytes);
    return encoding && new TextFile(bytes, encoding);
  }

  private constructor(bytes: Buffer, { codec, bomLength }: Encoding) {
    this.#bytes = bytes;
    this.#codec = codec;
    this.#bomLength = bomLength;
    this.raw = codec.decode(bytes.subarray(bomLength));
    this.#usesBareReturns = !this.raw.includes("\n") && this.raw.includes("\r");
    this.text = this.raw.replaceAll(this.#usesBareReturns ? "\r" : "\r\n", "\n").toWellFormed();
  }

  /** The bytes after `splices`, which are in order and in terms of `text`. All other bytes are copied. */
  splice(splices: Splice[]): Buffer {
    const toRaw = this.#rawOffsets();
    const endingAt = this.#lineEndings();
    const pieces: Buffer[] = [];
    let copiedFrom = 0;
    let offset = 0;
    let byte = this.#bomLength;
    for (const splice of splices.flatMap((wide) => narrow(this.text, wide))) {
      const start = toRaw(splice.start);
      const end = toRaw(splice.end);
      byte += this.#codec.byteLength(this.raw.slice(offset, start));
      pieces.push(this.#bytes.subarray(copiedFrom, byte));
      pieces.push(this.#encode(splice.text.replaceAll("\n", endingAt(start))));
      byte += this.#codec.byteLength(this.raw.slice(start, end));
      copiedFrom = byte;
      offset = end;
    }
    return Buffer.concat([...pieces, this.#bytes.subarray(copiedFrom)]);
  }

  /** The file that `splice` made of this one. It keeps the encoding, which might be guessed otherwise now. */
  withBytes(bytes: Buffer): TextFile {
    return new TextFile(bytes, { codec: this.#codec, bomLength: this.#bomLength });
  }

  /** `text` in this file's encoding and with its BOM, but with the line endings that it has itself. */
  replaceVerbatim(text: string): Buffer {
    return Buffer.concat([this.#bytes.subarray(0, this.#bomLength), this.#encode(text)]);
  }

  #encode(text: string): Buffer {
    const codec = this.#codec;
    const survives = (piece: string) => codec.decode(codec.encode(piece)) === piece;
    if (!survives(text)) {
      const character = Iterator.from(text).find((piece) => !survives(piece));
      throw new Failure(
        `the file's encoding, ${codec.name}, cannot hold "${character}". Nothing was changed. Use other characters or an escape.`,
      );
    }
    return codec.encode(text);
  }

  /** Maps offsets in `text`, asked for in rising order, to offsets in `raw`. */
  #rawOffsets(): (offset: number) => number {
    let dropped = 0;
    let next = this.raw.indexOf("\r\n");
    return (offset) => {
      while (next !== -1 && next - dropped < offset) {
        dropped += 1;
        next = this.raw.indexOf("\r\n", next + 2);
      }
      return offset + dropped;
    };
  }

  /** Gives the ending of the line at each rising offset in `raw`, or else that of the line before. */
  #lineEndings(): (offset: number) => string {
    const last = this.raw.lastIndexOf("\n");
    let next = -1;
    return (offset) => {
      if (next < offset) {
        next = offset > last ? last : this.raw.indexOf("\n", offset);
      }
      if (this.#usesBareReturns) {
        return "\r";
      }
      return this.raw[next - 1] === "\r" ? "\r\n" : "\n";
    };
  }
}

/** The same change as smaller splices, which leave out every line and edge that stays the same. */
function narrow(source: string, splice: Splice): Splice[] {
  const splices: Splice[] = [];
  let offset = splice.start;
  // With a line break lent to both sides, a last line can equal one that is no longer last.
  const parts = Bun.diff.lines(`${source.slice(offset, splice.end)}\n`, `${splice.text}\n`);
  for (const { value, added, removed } of parts) {
    const start = offset;
    offset += added ? 0 : value.length;
    const last = splices.at(-1);
    if (!added && !removed) {
      continue;
    }
    if (last?.end === start) {
      last.end = offset;
      last.text += added ? value : "";
    } else {
      splices.push({ start, end: offset, text: added ? value : "" });
    }
  }
  return splices.map((changed) => trimEdges(source, withoutLentBreak(changed, splice)));
}

function withoutLentBreak(part: Splice, whole: Splice): Splice {
  if (part.end <= whole.end) {
    return part;
  }
  const earlierBreak = part.start > whole.start ? "\n" : "";
  return {
    start: part.start - earlierBreak.length,
    end: whole.end,
    text: (earlierBreak + part.text).slice(0, -1),
  };
}

function trimEdges(source: string, { start, end, text }: Splice): Splice {
  const room = Math.min(end - start, text.length);
  let head = 0;
  while (head < room && source[start + head] === text[head]) {
    head += 1;
  }
  head -= isInsidePair(text, head) ? 1 : 0;
  let tail = 0;
  while (tail < room - head && source[end - tail - 1] === text[text.length - tail - 1]) {
    tail += 1;
  }
  tail -= isInsidePair(text, text.length - tail) ? 1 : 0;
  return { start: start + head, end: end - tail, text: text.slice(head, text.length - tail) };
}

function isInsidePair(text: string, offset: number): boolean {
  return (text.codePointAt(offset - 1) ?? 0) > 0xffff;
}
