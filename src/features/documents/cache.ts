// Converted pages on disk. Whatever goes wrong here only costs converting again.
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { z } from "zod";
import { writeAtomically } from "../../platform/atomic.ts";
import { evict, markUsed } from "../../platform/disk-cache.ts";

/** Raise it whenever the same PDF would convert to other text. */
const CONVERTER_VERSION = 2;
const MOST_BYTES = 200_000_000;
const OUR_FILE = /^v\d+-[0-9a-f]{64}\.json(\.\d+\.partial)?$/;

const conversion = z.object({
  pageCount: z.int().min(1),
  /** The pages converted so far, from the first. */
  pages: z.array(z.object({ markdown: z.string(), origin: z.enum(["text", "ocr", "damaged", "crowded"]) })),
});

export type Conversion = z.infer<typeof conversion>;

export function loadConversion(home: string, key: string): Conversion | undefined {
  const path = pathOf(home, key);
  try {
    const loaded = conversion.parse(JSON.parse(readFileSync(path, "utf8")));
    markUsed(path);
    return loaded;
  } catch {
    return undefined;
  }
}

export function saveConversion(home: string, key: string, converted: Conversion): void {
  const path = pathOf(home, key);
  try {
    writeAtomically(path, JSON.stringify(converted));
    evict(dirname(path), { ours: OUR_FILE, mostBytes: MOST_BYTES });
  } catch {
    // A full or read-only disk must not fail the read.
  }
}

/** Another program keeps its own files in doc-cache. */
function pathOf(home: string, key: string): string {
  return join(home, "doc-cache", "pages", `v${CONVERTER_VERSION}-${key}.json`);
}
