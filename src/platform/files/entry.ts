import { type Stats, constants, fstatSync, lstatSync } from "node:fs";
import { readFileSync, readlinkSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { Failure, describeError, errorCode, orUndefined } from "../../core/failure.ts";
import { formatBytes } from "../../core/text.ts";
import { listFolder, realPath, withFile } from "../paths.ts";
import { decodeTypedText } from "./codec.ts";

/** Files are held in memory whole, several times over while they are edited. */
export const MOST_FILE_BYTES = 100_000_000;

/** What a name on disk holds. The bytes of a symbolic link are its target. */
export interface Entry {
  kind: "file" | "link";
  bytes: Buffer;
  /** Undefined for a new file, whose mode the umask decides. */
  mode?: number;
}

/** Reads `path` without following a link at its end. `shown` names it in errors. */
export function readEntry(path: string, shown: string): Entry | undefined {
  try {
    const stats = lstatSync(path);
    if (stats.isSymbolicLink()) {
      return { kind: "link", bytes: readlinkSync(path, "buffer") };
    }
    // Merely opening a device can act on it, so the check comes first as well.
    requireRegular(stats, shown);
    return readRegular(path, shown);
  } catch (error) {
    if (errorCode(error) === "ENOENT") {
      return undefined;
    }
    throw explainFileError(error, shown);
  }
}

/**
 * An absolute path as the disk spells it. Where names ignore case or Unicode form, two spellings are one file, and a
 * change that took them for two would delete what it has just written.
 */
export function storedPath(path: string): string {
  const folder = dirname(path);
  if (folder === path) {
    return path;
  }
  const name = basename(path);
  const own = identityOf(path);
  // Listing a folder is costly, and only called for if another spelling reaches the same file.
  const spellings = [name.toLowerCase(), name.toUpperCase(), name.normalize("NFC"), name.normalize("NFD")];
  const isSame = (other: string) => other !== name && identityOf(join(folder, other)) === own;
  const names = own !== undefined && spellings.some(isSame) ? listFolder(folder) : [name];
  const fold = (text: string) => text.normalize().toLowerCase();
  const stored = names.includes(name)
    ? name
    : names.find((other) => fold(other) === fold(name) && isSame(other));
  return join(storedPath(folder), stored ?? name);
}

function identityOf(path: string): string | undefined {
  const stats = orUndefined(() => lstatSync(path, { bigint: true, throwIfNoEntry: false }));
  return stats && `${stats.dev} ${stats.ino}`;
}

/** A file's text as UTF-8, for plank's own use. Undefined if it is large, may not be read or cannot be. */
export function peekText(
  cwd: string,
  given: string,
  mayRead: (path: string) => boolean,
  mostBytes: number,
): string | undefined {
  try {
    const path = realPath(cwd, given);
    return mayRead(path) && lstatSync(path).size <= mostBytes
      ? readEntry(path, path)?.bytes.toString()
      : undefined;
  } catch {
    return undefined;
  }
}

/** A file that a person wrote, such as a skill. The caller names it in the error. */
export function readSmallText(path: string, mostBytes: number): string {
  const stats = statSync(path);
  if (!stats.isFile() || stats.size > mostBytes) {
    throw new Failure(`it is not a file of at most ${formatBytes(mostBytes)}`);
  }
  return decodeTypedText(readFileSync(path));
}

function readRegular(path: string, shown: string): Entry {
  return withFile(path, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW, (descriptor) => {
    const stats = fstatSync(descriptor);
    requireRegular(stats, shown);
    return { kind: "file", bytes: readFileSync(descriptor), mode: stats.mode & 0o7777 };
  });
}

function requireRegular(stats: Stats, shown: string): void {
  if (stats.isDirectory()) {
    throw new Failure(`${shown} is a folder. Name a file in it; list shows them.`);
  }
  if (!stats.isFile()) {
    throw new Failure(`${shown} is ${specialKind(stats)}, not a regular file.`);
  }
  if (stats.size > MOST_FILE_BYTES) {
    const sizes = `${formatBytes(stats.size)}, over the limit of ${formatBytes(MOST_FILE_BYTES)}`;
    throw new Failure(`${shown} is ${sizes}. Use search or bash on it.`);
  }
}

export function specialKind(stats: Stats): string {
  if (stats.isFIFO()) {
    return "a FIFO (named pipe)";
  }
  return stats.isSocket() ? "a socket" : "a device";
}

const CAUSES: Record<string, string> = {
  EACCES: "permission denied",
  EPERM: "permission denied",
  ENOENT: "no such file or folder",
  ENOTDIR: "part of the path is a file, not a folder",
  ENAMETOOLONG: "the name is too long",
  ENOSPC: "the disk is full",
  EROFS: "the file system is read-only",
};

export function explainFileError(error: unknown, shown: string): Failure {
  if (error instanceof Failure) {
    return error;
  }
  return new Failure(`${shown}: ${CAUSES[errorCode(error) ?? ""] ?? describeError(error)}.`);
}

export function hashOf(bytes: Uint8Array): string {
  return Bun.CryptoHasher.hash("sha256", bytes, "hex");
}

/** Times and modes do not count: a bare `touch` or `chmod` changes no content. */
export function sameContent(left: Entry | undefined, right: Entry | undefined): boolean {
  if (left === undefined || right === undefined) {
    return left === right;
  }
  return left.kind === right.kind && left.bytes.equals(right.bytes);
}

/** It changes when the file does. The time of change is the one that `cp -p` and `touch` cannot set back. */
export function stampOf(path: string): string {
  try {
    const { ino, size, ctimeMs } = statSync(path);
    return `${ino} ${size} ${ctimeMs}`;
  } catch {
    return "unreadable";
  }
}
