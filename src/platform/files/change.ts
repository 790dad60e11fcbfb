import { type Stats, accessSync, closeSync, constants, fchmodSync, fchownSync, fstatSync } from "node:fs";
import { fsyncSync, ftruncateSync, lstatSync, mkdirSync, openSync, renameSync } from "node:fs";
import { realpathSync, rmSync, rmdirSync, symlinkSync, unlinkSync, writeFileSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { Failure, describeError, errorCode } from "../../core/failure.ts";
import { foldersAbove } from "../../core/within.ts";
import { realPath, withFile } from "../paths.ts";
import { copyAttributes } from "./attributes.ts";
import { type Entry, explainFileError, readEntry, sameContent } from "./entry.ts";

/** One name on disk, from what it held to what it will hold. Undefined stands for nothing there. */
export interface FileChange {
  /** Absolute, with no link among its folders. */
  path: string;
  before: Entry | undefined;
  after: Entry | undefined;
  /** The outermost folder that exists only to hold this file. It goes when the file does, if empty. */
  ownFolder?: string;
}

/** Relative inside `cwd`, and absolute outside it. */
export function shownPath(cwd: string, path: string): string {
  const inside = relative(cwd, path);
  return inside === ".." || inside.startsWith("../") ? path : inside || ".";
}

/** Like `realPath`, but a link at the end of the path stands for itself. */
export function realName(cwd: string, path: string): string {
  return path.includes("\0") ? realPath(cwd, path) : join(realPath(cwd, dirname(path)), basename(path));
}

export function outermostMissingFolder(path: string): string | undefined {
  const folder = dirname(path);
  return lstatSync(folder, { throwIfNoEntry: false })
    ? undefined
    : (outermostMissingFolder(folder) ?? folder);
}

/**
 * Makes every change or none. It never yields between its check and its writes,
 * so no other call in this process can come between them.
 */
export function applyChanges(changes: FileChange[], cwd: string): void {
  for (const { path, before } of changes) {
    const shown = shownPath(cwd, path);
    if (realName("/", path) !== path || !sameContent(readEntry(path, shown), before)) {
      throw changedMeanwhile(shown);
    }
  }
  for (const [index, change] of changes.entries()) {
    try {
      put(change);
    } catch (error) {
      const { message } = explainFileError(error, shownPath(cwd, change.path));
      const stuck = changes.slice(0, index + 1).flatMap((made) => takeBack(made, cwd));
      throw new Failure(`cannot change ${message} ${stuck.join(" ") || "Nothing was changed."}`);
    }
  }
}

export function changedMeanwhile(shown: string): Failure {
  return new Failure(`${shown} changed just now, so nothing was written. Read it and try again.`);
}

/** Returns what to report if the file could not be put back. */
function takeBack(change: FileChange, cwd: string): string[] {
  try {
    if (!sameContent(readEntry(change.path, change.path), change.before)) {
      put({ ...change, after: change.before });
    }
    return [];
  } catch (error) {
    return [`${shownPath(cwd, change.path)} could not be put back (${describeError(error)}).`];
  }
}

function put({ path, after, ownFolder }: FileChange): void {
  if (after === undefined) {
    unlinkSync(path);
    removeEmptyFolders(foldersAbove(path, ownFolder));
    return;
  }
  mkdirSync(dirname(path), { recursive: true });
  const existing = lstatSync(path, { throwIfNoEntry: false });
  if (after.kind === "link") {
    rmSync(path, { force: true });
    symlinkSync(after.bytes, path);
  } else if (existing?.isFile()) {
    overwrite(path, after.bytes, existing);
  } else {
    writeByRename(path, after.bytes, after.mode);
  }
}

function removeEmptyFolders(outermostFirst: string[]): void {
  try {
    for (const folder of outermostFirst.toReversed()) {
      rmdirSync(folder);
    }
  } catch {
    // Something else lives there now.
  }
}

/** These say that the name, the owner or an attribute cannot be replaced, though the content may be. */
const RENAME_REFUSALS = new Set(["EACCES", "EPERM", "EBUSY", "EXDEV", "EINVAL"]);

function overwrite(path: string, bytes: Buffer, existing: Stats): void {
  // A rename would get around a read-only mode, and would part a file from its other hard links.
  accessSync(path, constants.W_OK);
  if (existing.nlink > 1) {
    writeInPlace(path, bytes);
    return;
  }
  try {
    // Where names ignore case, the file keeps its own spelling and not the caller's.
    writeByRename(realpathSync.native(path), bytes, existing.mode & 0o7777, existing);
  } catch (error) {
    if (!RENAME_REFUSALS.has(errorCode(error) ?? "")) {
      throw error;
    }
    writeInPlace(path, bytes);
  }
}

function writeByRename(path: string, bytes: Buffer, mode: number | undefined, replaced?: Stats): void {
  const scratch = join(dirname(path), `.plank-${crypto.randomUUID()}`);
  const descriptor = openSync(scratch, "wx", mode === undefined ? 0o666 : 0o600);
  try {
    writeFileSync(descriptor, bytes);
    if (replaced !== undefined) {
      inherit(descriptor, path, replaced);
    }
    if (mode !== undefined) {
      fchmodSync(descriptor, mode);
    }
    fsyncSync(descriptor);
    renameSync(scratch, path);
  } finally {
    closeSync(descriptor);
    rmSync(scratch, { force: true });
  }
}

/** Gives an open file the owner and the attributes of the one at `path`. */
function inherit(descriptor: number, path: string, { uid, gid }: Stats): void {
  const made = fstatSync(descriptor);
  if (made.uid !== uid || made.gid !== gid) {
    fchownSync(descriptor, uid, gid);
  }
  withFile(path, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW, (original) => {
    if (!copyAttributes(original, descriptor)) {
      throw Object.assign(new Error("an attribute cannot be copied"), { code: "EPERM" });
    }
  });
}

function writeInPlace(path: string, bytes: Buffer): void {
  withFile(path, constants.O_WRONLY | constants.O_NOFOLLOW, (descriptor) => {
    writeFileSync(descriptor, bytes);
    ftruncateSync(descriptor, bytes.length);
    fsyncSync(descriptor);
  });
}
