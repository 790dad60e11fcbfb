import { constants, lstatSync, mkdirSync, mkdtempSync } from "node:fs";
import { readSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { orUndefined } from "../core/failure.ts";
import { withFile } from "./paths.ts";

const MOST_LINE_BYTES = 300;

let replacementFolder: string | undefined;

/** Whether another plank is running this one as a command. */
export function isPlanksCommand(): boolean {
  return process.env.PLANK_GPU_YIELD === "1";
}

/** Asks the plank that started this process, if one did, to unload its model and run the command again. */
export function askHolderToYield(line: string): void {
  const path = process.env.PLANK_GPU_YIELD_FILE;
  try {
    if (path) {
      writeFileSync(path, `${line}\n`, { mode: 0o600 });
    }
  } catch {
    // The caller also prints the line and exits with 75, which is the other way to ask.
  }
}

/** A path that no earlier run was given, or undefined if the temp folder is unusable. It creates no file. */
export function newSignalPath(): string | undefined {
  return orUndefined(() => join(privateFolder(), `${process.pid}-${Bun.randomUUIDv7()}`));
}

/** The line that a command wrote to its signal file, if it wrote one. The file is deleted either way. */
export function takeSignal(path: string): string | undefined {
  try {
    return readFirstLine(path) || "GPU not available";
  } catch {
    return undefined;
  } finally {
    removeQuietly(path);
  }
}

/** A sandboxed command made this file, so it may be a link to a secret, or a FIFO that never opens. */
function readFirstLine(path: string): string {
  return withFile(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK, (descriptor) => {
    const bytes = Buffer.alloc(MOST_LINE_BYTES);
    const [line = ""] = bytes.toString("utf8", 0, readSync(descriptor, bytes)).trim().split("\n");
    return Bun.stripANSI(line).replaceAll(/\p{Cc}/gu, "");
  });
}

function removeQuietly(path: string): void {
  try {
    rmSync(path, { force: true });
  } catch {
    // The command put a folder there, or took away the permission. The name is never used again.
  }
}

/** The usual name is predictable, so someone else may have taken it first. */
function privateFolder(): string {
  const usual = join(tmpdir(), `plank-gpu-yield-${process.getuid?.()}`);
  if (makePrivate(usual)) {
    return usual;
  }
  if (replacementFolder === undefined || !makePrivate(replacementFolder)) {
    replacementFolder = mkdtempSync(`${usual}-`);
  }
  return replacementFolder;
}

function makePrivate(folder: string): boolean {
  if (lstatSync(folder, { throwIfNoEntry: false }) === undefined) {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
  }
  const status = lstatSync(folder);
  return status.isDirectory() && status.uid === process.getuid?.() && (status.mode & 0o077) === 0;
}
