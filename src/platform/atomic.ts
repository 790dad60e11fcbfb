import { mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";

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
