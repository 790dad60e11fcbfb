import { readlinkSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, isAbsolute, join } from "node:path";
import { Failure } from "../core/failure.ts";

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
  const pending = (isAbsolute(expanded) ? expanded : `${cwd}/${expanded}`).split("/");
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

function linkTarget(path: string): string | undefined {
  try {
    return readlinkSync(path);
  } catch {
    return undefined;
  }
}

export function isFolder(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch {
    return false;
  }
}

export function expandHome(path: string): string {
  return path.replace(/^~(?=\/|$)/, homedir);
}

export function realUserHome(): string {
  return realPath("/", homedir());
}
