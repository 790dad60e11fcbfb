import { readSync } from "node:fs";

const WINDOW_BYTES = 256 * 1024;

/** The file ends before something that it announced. */
export class EndOfFile extends Error {}

/** Reads little-endian values from the start of a file, through a window of fixed size. */
export class HeaderReader {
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
