import { type Stats, existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { Failure, errorCode } from "../../../core/failure.ts";
import { estimateTokens } from "../../../core/text.ts";
import { WORKTREES_FOLDER } from "../../../core/worktree.ts";
import { unpackBundle } from "../../../platform/assets.ts";
import { explainFileError, specialKind } from "../../../platform/files/entry.ts";
import { findProjectRoot, realPath } from "../../../platform/paths.ts";
import { notFound } from "../open.ts";

const TIME_LIMIT_SECONDS = 30;
export const TIMED_OUT = `[Stopped after ${TIME_LIMIT_SECONDS} s. Narrow the path]`;

const KEY_WAIT_MS = 2000;
/** About 100,000 paths. */
const MOST_LISTED_BYTES = 6_000_000;

/** Links are not followed, so under a real root every path that ripgrep prints is real too. */
const WALK = ["--no-config", "--hidden", "--glob=!.git", "--no-messages", "--null"];

export interface Root {
  path: string;
  isFolder: boolean;
}

/** Room for the lines that say what was left out. */
const FOOTER_TOKENS = 70;

export interface Walk {
  home: string;
  root: Root;
  /** Regular files to take in place of the root, whatever the ignore rules say. */
  files?: string[];
  /** Each is one word, as in `--regexp=x`, so that no value can be taken for a flag. */
  flags: string[];
  /** What one record of the output looks like. It must be sticky. Without one, a record is a path. */
  record?: RegExp;
  /** Returns false once it has had enough. */
  take(record: RegExpExecArray): boolean;
  signal: AbortSignal;
}

interface WalkEnd {
  timedOut: boolean;
  stderr: string;
  /** What followed the last record. */
  remainder: string;
}

/** Where a walk starts. ripgrep would wait for ever on a FIFO. */
export function rootOf(cwd: string, given: string): Root {
  const path = realPath(cwd, given);
  let stats: Stats;
  try {
    stats = statSync(path);
  } catch (error) {
    throw errorCode(error) === "ENOENT" ? notFound(path, given) : explainFileError(error, given);
  }
  if (!stats.isFile() && !stats.isDirectory()) {
    throw new Failure(`${given} is ${specialKind(stats)}, not a file or folder.`);
  }
  return { path, isFolder: stats.isDirectory() };
}

export async function ripgrep(walk: Walk): Promise<WalkEnd> {
  const { home, root, files = [root.path], flags, signal } = walk;
  const deadline = AbortSignal.timeout(TIME_LIMIT_SECONDS * 1000);
  const child = Bun.spawn([...command(home, root.path), ...flags, "--", ...files], {
    env: environment(),
    stdin: "ignore",
    stdout: "pipe",
    stderr: "pipe",
    signal: AbortSignal.any([signal, deadline]),
  });
  const stderr = child.stderr.text();
  let remainder: string;
  try {
    remainder = await readRecords(child.stdout, walk);
  } finally {
    child.kill();
    await child.exited;
  }
  if (signal.aborted) {
    throw new Failure("the user interrupted the search.");
  }
  return { timedOut: deadline.aborted, stderr: await stderr, remainder };
}

/** Paths relative to `folder`. It blocks, so that keys typed after a Tab keep their order. */
export function listFilesNow(home: string, folder: string): string[] {
  const options = { cwd: folder, env: environment(), timeout: KEY_WAIT_MS, maxBuffer: MOST_LISTED_BYTES };
  const { stdout } = Bun.spawnSync(
    [...command(home, folder), "--files", `--glob=!**/${WORKTREES_FOLDER}`],
    options,
  );
  return stdout.toString().split("\0").slice(0, -1);
}

export function isInRepository(path: string): boolean {
  return existsSync(join(findProjectRoot(path), ".git"));
}

/** The flag makes `.gitignore` count with no repository, but within one it would let in the rules from above its top. */
function command(home: string, path: string): string[] {
  return [
    join(unpackBundle(home, "ripgrep"), "rg"),
    ...WALK,
    ...(isInRepository(path) ? [] : ["--no-require-git"]),
  ];
}

/** ripgrep finds git's global ignore file through these. */
function environment(): Record<string, string | undefined> {
  return { HOME: process.env.HOME, XDG_CONFIG_HOME: process.env.XDG_CONFIG_HOME };
}

async function readRecords(stream: ReadableStream<Uint8Array>, walk: Walk): Promise<string> {
  const decoder = new TextDecoder();
  let pending = "";
  for await (const chunk of stream) {
    pending += decoder.decode(chunk, { stream: true });
    let consumed = 0;
    for (const record of pending.matchAll(walk.record ?? /([^\0]*)\0/gy)) {
      if (!walk.take(record)) {
        return "";
      }
      consumed += record[0].length;
    }
    pending = pending.slice(consumed);
  }
  return pending;
}

/** How many of `rows` fit in a result. */
export function countFitting(rows: string[], resultTokens: number): number {
  let used = FOOTER_TOKENS;
  const overflow = rows.findIndex((row) => (used += estimateTokens(`${row}\n`)) > resultTokens);
  return overflow === -1 ? rows.length : Math.max(1, overflow);
}

/** A name with a line break in it would pass for two. */
export function printableName(name: string): string {
  return /[\0-\x1f]/.test(name) ? JSON.stringify(name) : name;
}
