import { appendFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const MOST_LOG_BYTES = 1_000_000;

/** Keeps llama.cpp's own output off the screen, in a file that starts again when it grows large. */
export function appendToLog(home: string, name: "engine.log" | "gpu-yield.log", text: string): void {
  const path = join(home, name);
  try {
    const full = (statSync(path, { throwIfNoEntry: false })?.size ?? 0) > MOST_LOG_BYTES;
    (full ? writeFileSync : appendFileSync)(path, text, { mode: 0o600 });
  } catch {
    // The log is a convenience, and a crash is reported without it.
  }
}
