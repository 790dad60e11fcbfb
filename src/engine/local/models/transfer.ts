import {
  closeSync,
  fstatSync,
  fsyncSync,
  ftruncateSync,
  openSync,
  readSync,
  renameSync,
  writeFileSync,
} from "node:fs";
import { setImmediate } from "node:timers/promises";
import { Failure } from "../../../core/failure.ts";
import { type HubResponse, PassingFailure, withResponse, withRetries } from "./hub-request.ts";
import { type HubFile, expectSuccess, fileUrl } from "./hub.ts";

const MOST_FRUITLESS_TRIES = 6;

interface Transfer {
  repository: string;
  file: HubFile;
  partialPath: string;
  path: string;
  signal: AbortSignal;
  report(stage: "Checking" | "Downloading", length: number): void;
  onWait: (activity: string) => void;
}

const READ_BYTES = 4 * 1024 * 1024;

/** Downloads one file, continuing any partial one. It appears at `path` only once its digest is right. */
export async function transferFile(transfer: Transfer): Promise<void> {
  using partial = new PartialFile(transfer.partialPath, transfer.file);
  await partial.resume(transfer.signal, (length) => transfer.report("Checking", length));
  const resumed = partial.length > 0;
  await fetchWithRetries(transfer, partial);
  if (resumed && !partial.matchesDigest()) {
    partial.clear();
    await fetchWithRetries(transfer, partial);
  }
  if (!partial.matchesDigest()) {
    partial.clear();
    throw new Failure(`${transfer.file.name} does not match its checksum, so it was discarded. Try again.`);
  }
  partial.flush();
  renameSync(transfer.partialPath, transfer.path);
}

async function fetchWithRetries(transfer: Transfer, partial: PartialFile): Promise<void> {
  const retrying = { ...transfer, mostTries: MOST_FRUITLESS_TRIES, progress: () => partial.length };
  try {
    await withRetries(retrying, async () => {
      if (partial.length < transfer.file.size) {
        await fetchRest(transfer, partial);
      }
    });
  } catch (error) {
    throw error instanceof PassingFailure
      ? new Failure(`${error.message} Run the same command to resume.`)
      : error;
  }
}

async function fetchRest(transfer: Transfer, partial: PartialFile): Promise<void> {
  const { repository, file, signal } = transfer;
  const range: Record<string, string> = partial.length > 0 ? { range: `bytes=${partial.length}-` } : {};
  transfer.report("Downloading", partial.length);
  await withResponse(
    fileUrl(repository, file),
    { "accept-encoding": "identity", ...range },
    signal,
    async (response) => {
      let position = startOf(response);
      if (response.status === 416 || position > partial.length) {
        partial.clear();
        throw new PassingFailure(`The server sent the wrong range of ${file.name}.`);
      }
      expectSuccess(response, `${repository}/${file.name}`);
      for await (const chunk of response.body) {
        if (position + chunk.length > file.size) {
          partial.clear();
          throw new Failure(`${file.name} is longer than the hub said, so it was discarded.`);
        }
        // A server that ignores the range sends again what is already here.
        partial.append(chunk.subarray(Math.min(chunk.length, partial.length - position)));
        position += chunk.length;
        transfer.report("Downloading", position);
      }
    },
  );
  if (partial.length < file.size) {
    throw new PassingFailure(`The server sent only a part of ${file.name}.`);
  }
}

/** Where in the file the body starts. A part that does not say is as useless as one that starts too late. */
function startOf({ status, headers }: HubResponse): number {
  return status === 206
    ? Number(/^bytes (\d+)-/.exec(headers.get("content-range") ?? "")?.[1] ?? Infinity)
    : 0;
}

/** A file that is being downloaded, and the running digest of what it holds. */
class PartialFile implements Disposable {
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
