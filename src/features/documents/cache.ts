import { readFileSync } from "node:fs";
import { join } from "node:path";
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

/** Converted pages on disk. Whatever goes wrong here only costs converting again. */
export class ConversionCache {
  readonly #folder: string;

  constructor(home: string) {
    // Another program keeps its own files in doc-cache.
    this.#folder = join(home, "doc-cache", "pages");
  }

  load(key: string): Conversion | undefined {
    try {
      const loaded = conversion.parse(JSON.parse(readFileSync(this.#pathOf(key), "utf8")));
      markUsed(this.#pathOf(key));
      return loaded;
    } catch {
      return undefined;
    }
  }

  save(key: string, converted: Conversion): void {
    try {
      writeAtomically(this.#pathOf(key), JSON.stringify(converted));
      evict(this.#folder, { ours: OUR_FILE, mostBytes: MOST_BYTES });
    } catch {
      // A full or read-only disk must not fail the read.
    }
  }

  #pathOf(key: string): string {
    return join(this.#folder, `v${CONVERTER_VERSION}-${key}.json`);
  }
}
