import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { parseJsonObject } from "../../../core/json.ts";
import { writeAtomically } from "../../../platform/atomic.ts";
import { namesIn } from "../../../platform/disk-cache.ts";
import { type Lock, tryLock } from "../../../platform/lock.ts";
import { type Span, storedSpan } from "./span.ts";

export interface Queued {
  name: string;
  span: Span;
}

/** Scripts can queue spans for ever, and nobody wants an hour of passes after them. */
const MOST_SPANS = 20;
const SPAN_NAME = /^\d+-[0-9a-f]{8}\.json$/;

/** One project's spans, oldest first, a file each. They outlive the session that queued them. */
export class SpanQueue {
  readonly #folder: string;

  constructor(home: string, projectRoot: string) {
    this.#folder = join(
      home,
      "memory-queue",
      Bun.CryptoHasher.hash("sha256", projectRoot, "hex").slice(0, 16),
    );
  }

  add(span: Span): void {
    const names = this.#names();
    const number = Math.max(Date.now(), Number.parseInt(names.at(-1) ?? "0", 10) + 1);
    this.save({ name: `${number}-${crypto.randomUUID().slice(0, 8)}.json`, span });
    for (const name of names.slice(0, 1 - MOST_SPANS)) {
      this.remove(name);
    }
  }

  list(): Queued[] {
    return this.#names().flatMap((name) => {
      const span = this.#read(name);
      return span === undefined ? [] : [{ name, span }];
    });
  }

  save({ name, span }: Queued): void {
    writeAtomically(join(this.#folder, name), JSON.stringify(span));
  }

  remove(name: string): void {
    rmSync(join(this.#folder, name), { force: true });
  }

  /** One session at a time works through the queue. */
  claim(): Lock | undefined {
    return tryLock(join(this.#folder, "lock"));
  }

  #names(): string[] {
    return namesIn(this.#folder, SPAN_NAME).sort();
  }

  #read(name: string): Span | undefined {
    try {
      return storedSpan.safeParse(parseJsonObject(readFileSync(join(this.#folder, name), "utf8"))).data;
    } catch {
      return undefined;
    }
  }
}
