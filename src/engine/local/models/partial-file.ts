import { closeSync, fstatSync, fsyncSync, ftruncateSync, openSync, readSync, writeFileSync } from "node:fs";
import { setImmediate } from "node:timers/promises";
import type { HubFile } from "./hub.ts";

const READ_BYTES = 4 * 1024 * 1024;

/** A file that is being downloaded, and the running digest of what it holds. */
export class PartialFile implements Disposable {
  length = 0;
  private hasher: Bun.CryptoHasher;
  private readonly descriptor: number;

  constructor(
    path: string,
    private readonly file: HubFile,
  ) {
    this.descriptor = openSync(path, "a+", 0o644);
    this.hasher = hasherFor(file);
  }

  /** Takes in what an earlier run left. */
  async resume(signal: AbortSignal, report: (length: number) => void): Promise<void> {
    if (fstatSync(this.descriptor).size > this.file.size) {
      this.clear();
    }
    const buffer = Buffer.allocUnsafe(READ_BYTES);
    const readMore = () => readSync(this.descriptor, buffer, 0, READ_BYTES, this.length);
    for (let count = readMore(); count > 0; count = readMore()) {
      this.hasher.update(buffer.subarray(0, count));
      this.length += count;
      report(this.length);
      // Gigabytes take a while, and Ctrl-C must be heard meanwhile.
      await setImmediate();
      signal.throwIfAborted();
    }
  }

  append(bytes: Uint8Array): void {
    writeFileSync(this.descriptor, bytes);
    this.hasher.update(bytes);
    this.length += bytes.length;
  }

  clear(): void {
    ftruncateSync(this.descriptor);
    this.hasher = hasherFor(this.file);
    this.length = 0;
  }

  matchesDigest(): boolean {
    return this.hasher.copy().digest("hex") === this.file.digest;
  }

  /** Without this, a power cut after the rename could leave a file of the right size and the wrong content. */
  flush(): void {
    fsyncSync(this.descriptor);
  }

  [Symbol.dispose](): void {
    closeSync(this.descriptor);
  }
}

function hasherFor({ digest, size }: HubFile): Bun.CryptoHasher {
  return digest.length === 64
    ? new Bun.CryptoHasher("sha256")
    : new Bun.CryptoHasher("sha1").update(`blob ${size}\0`);
}
