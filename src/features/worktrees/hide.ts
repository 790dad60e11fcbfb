import { appendFileSync, existsSync, mkdirSync, readFileSync } from "node:fs";
import { dirname } from "node:path";
import { Failure } from "../../core/failure.ts";
import { realPath } from "../../platform/paths.ts";

/** A cloned project or a command could have planted a link, to make plank write somewhere else. */
export function requireUnlinked(path: string): void {
  if (realPath("/", path) !== path) {
    throw new Failure(`${path} lies behind a symbolic link, which plank does not follow for a worktree.`);
  }
}

/** Adds a line to one of git's ignore files, unless it is there. */
export function addIgnoreLine(file: string, line: string): void {
  requireUnlinked(file);
  const text = existsSync(file) ? readFileSync(file, "utf8") : "";
  if (!text.split(/\r?\n/).includes(line)) {
    mkdirSync(dirname(file), { recursive: true });
    appendFileSync(file, `${text === "" || text.endsWith("\n") ? "" : "\n"}${line}\n`);
  }
}

/** The pattern that fits this path, from the top of a checkout, and no other. */
export function exactPattern(path: string): string {
  return `/${path.replaceAll(/[\\*?[ ]/g, "\\$&")}`;
}
