import { closeSync, fstatSync, openSync, readSync } from "node:fs";
import { Failure, describeError } from "../core/failure.ts";

const BLOCK_BYTES = 65_536;
const NEWLINE = 0x0a;

/** A line without its line break, and the offset of its first byte. */
export interface Line {
  text: string;
  start: number;
}

/** The bytes of one log: those in its file, and then those that are only in memory. It reads a block at a time. */
export class Log implements Disposable {
  readonly path: string;
  #descriptor: number | undefined;
  #stored = 0;
  #size = 0;
  #unwritten: Buffer[] = [];

  /** An empty log, which has no file yet. */
  constructor(path: string) {
    this.path = path;
  }

  /** Takes on the file as it is now. Whatever another process adds later is not seen. */
  load(): this {
    this.#size = this.#stored = fstatSync(this.#open()).size;
    return this;
  }

  get size(): number {
    return this.#size;
  }

  /** The next bytes that the file lacks. */
  get unwritten(): Buffer | undefined {
    return this.#unwritten[0];
  }

  append(bytes: Buffer): void {
    this.#unwritten.push(bytes);
    this.#size += bytes.length;
  }

  /** The file has taken `count` bytes of `unwritten`, so they leave memory. */
  markWritten(count: number): void {
    const rest = this.#unwritten.shift()?.subarray(count);
    if (rest?.length) {
      this.#unwritten.unshift(rest);
    }
    this.#stored += count;
    // Held open, so that the session can still be read if its file is removed.
    this.#open();
  }

  /** Whether the last line lacks its line break. */
  isTorn(): boolean {
    return this.#size > 0 && this.#read(this.#size - 1, Buffer.alloc(1))[0] !== NEWLINE;
  }

  *blocks(from: number): Generator<Buffer> {
    for (let start = from; start < this.#size; start += BLOCK_BYTES) {
      yield this.#read(start, Buffer.allocUnsafe(BLOCK_BYTES));
    }
  }

  *lines(): Generator<Line> {
    const buffer = Buffer.allocUnsafe(BLOCK_BYTES);
    let start = 0;
    for (let offset = 0; offset < this.#size; offset += BLOCK_BYTES) {
      const block = this.#read(offset, buffer);
      for (let at = block.indexOf(NEWLINE); at !== -1; at = block.indexOf(NEWLINE, at + 1)) {
        yield this.#line(start, offset + at, block, offset);
        start = offset + at + 1;
      }
    }
    if (start < this.#size) {
      yield this.#line(start, this.#size);
    }
  }

  /** Every line, the last one first. */
  *linesBackward(): Generator<Line> {
    const buffer = Buffer.allocUnsafe(BLOCK_BYTES);
    let end = this.#size;
    for (let top = end; top > 0; top -= BLOCK_BYTES) {
      const offset = Math.max(0, top - BLOCK_BYTES);
      const block = this.#read(offset, buffer.subarray(0, top - offset));
      for (
        let at = block.lastIndexOf(NEWLINE);
        at !== -1;
        at = at === 0 ? -1 : block.lastIndexOf(NEWLINE, at - 1)
      ) {
        yield this.#line(offset + at + 1, end, block, offset);
        end = offset + at;
      }
    }
    yield this.#line(0, end);
  }

  /** A later read opens the file again. */
  close(): void {
    if (this.#descriptor !== undefined) {
      closeSync(this.#descriptor);
      this.#descriptor = undefined;
    }
  }

  [Symbol.dispose](): void {
    this.close();
  }

  /** Taken from `block`, which was read at `offset`, if all of the line is there. */
  #line(start: number, end: number, block?: Buffer, offset = 0): Line {
    const text =
      block !== undefined && start >= offset && end <= offset + block.length
        ? block.toString("utf8", start - offset, end - offset)
        : this.#read(start, Buffer.allocUnsafe(end - start)).toString();
    return { text, start };
  }

  /** Returns the part of `buffer` that was filled. */
  #read(start: number, buffer: Buffer): Buffer {
    const length = Math.min(buffer.length, this.#size - start);
    const inFile = Math.max(0, Math.min(length, this.#stored - start));
    if (inFile > 0 && readSync(this.#open(), buffer, 0, inFile, start) < inFile) {
      throw new Failure(`Cannot read ${this.path}: another program has shortened it.`);
    }
    if (inFile < length) {
      this.#unwritten = this.#unwritten.length > 1 ? [Buffer.concat(this.#unwritten)] : this.#unwritten;
      this.#unwritten[0]?.copy(buffer, inFile, start + inFile - this.#stored, start + length - this.#stored);
    }
    return buffer.subarray(0, length);
  }

  #open(): number {
    try {
      return (this.#descriptor ??= openSync(this.path, "r"));
    } catch (error) {
      throw new Failure(`Cannot open ${this.path}: ${describeError(error)}`);
    }
  }
}
