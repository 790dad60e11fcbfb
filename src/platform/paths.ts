import {
  type Dirent,
  closeSync,
  existsSync,
  lstatSync,
  mkdirSync,
  openSync,
  readFileSync,
  readdirSync,
  readlinkSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { homedir } from "node:os";
import { dirname, isAbsolute, join, resolve } from "node:path";
import { Failure, describeError, orUndefined } from "../core/failure.ts";

/** The kernel's own limit on links followed in one path. */
const MAX_LINKS = 40;

/**
 * The real location that `path` names from `cwd`, with `~` expanded and every link followed,
 * also when the end of the path, or the target of a link, does not exist yet.
 * It walks one part at a time because `link/..` is not the folder that holds the link.
 */
export function realPath(cwd: string, path: string): string {
  if (path.includes("\0")) {
    throw new Failure("a path cannot contain a NUL character");
  }
  const expanded = expandHome(path);
  const pending = (isAbsolute(expanded) ? expanded : `${cwd}/${expanded}`).split("/").filter(Boolean);
  let resolved = "/";
  let links = 0;
  for (let part = pending.shift(); part !== undefined; part = pending.shift()) {
    const next = part === ".." ? dirname(resolved) : join(resolved, part);
    const target = linkTarget(next);
    if (target === undefined) {
      resolved = next;
      continue;
    }
    links += 1;
    if (links > MAX_LINKS) {
      throw new Failure(`too many levels of symbolic links: ${path}`);
    }
    resolved = isAbsolute(target) ? "/" : resolved;
    pending.unshift(...target.split("/"));
  }
  return resolved;
}

/** Start-up resolves hundreds of names. Few are links, and the error that `readlink` throws for the rest is slow to make. */
function linkTarget(path: string): string | undefined {
  return orUndefined(() =>
    lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink() ? readlinkSync(path) : undefined,
  );
}

export function isFolder(path: string): boolean {
  return orUndefined(() => statSync(path).isDirectory()) ?? false;
}

/** True for a dangling link too. */
export function hasEntry(path: string): boolean {
  return lstatSync(path, { throwIfNoEntry: false }) !== undefined;
}

/** The size of the regular file at `path`, or at the end of a link there. */
export function fileSize(path: string): number | undefined {
  const status = orUndefined(() => statSync(path));
  return status?.isFile() ? status.size : undefined;
}

/** Sorted, and none for a folder that cannot be read. */
export function listFolder(folder: string, recursive = false): string[] {
  return orUndefined(() => readdirSync(folder, { recursive, encoding: "utf8" }).sort()) ?? [];
}

/** With their kinds, in the disk's order, and none for a folder that cannot be read. */
export function listEntries(folder: string): Dirent[] {
  return orUndefined(() => readdirSync(folder, { withFileTypes: true })) ?? [];
}

/** A small UTF-8 file. One that cannot be read counts as empty. */
export function textOrEmpty(path: string): string {
  return orUndefined(() => readFileSync(path, "utf8")) ?? "";
}

/** Opens a file for as long as `work` runs. */
export function withFile<Result>(
  path: string,
  flags: string | number,
  work: (descriptor: number) => Result,
): Result {
  const descriptor = openSync(path, flags);
  try {
    return work(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

export function expandHome(path: string): string {
  return path.replace(/^~(?=\/|$)/, homedir);
}

export function realUserHome(): string {
  return realPath("/", homedir());
}

/** plank's own folder, created private: it holds transcripts and caches of the user's code. */
export function openHome(): string {
  const home = resolve(process.env.PLANK_HOME || join(homedir(), ".plank"));
  try {
    mkdirSync(home, { recursive: true, mode: 0o700 });
  } catch (error) {
    throw new Failure(`Cannot create ${home}: ${describeError(error)}. Set PLANK_HOME to a writable folder.`);
  }
  return home;
}

/** The repository that holds `folder`, or `folder` itself outside one. */
export function findProjectRoot(folder: string): string {
  for (let candidate = folder; ; candidate = dirname(candidate)) {
    if (existsSync(join(candidate, ".git"))) {
      return candidate;
    }
    if (candidate === dirname(candidate)) {
      return folder;
    }
  }
}

/** Writes one of plank's own files so that a reader, or a crash, sees the old content or the new. */
export function writeAtomically(path: string, content: string | Uint8Array, mode = 0o600): void {
  const scratch = `${path}.${process.pid}.partial`;
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  try {
    writeFileSync(scratch, content, { mode, flush: true });
    renameSync(scratch, path);
  } finally {
    rmSync(scratch, { force: true });
  }
}
