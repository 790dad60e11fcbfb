// What a batch costs on this device. It starts as a guess, and every batch that is decoded anyway corrects it.
import { readFileSync } from "node:fs";
import { orUndefined } from "../../../core/failure.ts";
import { type JsonObject, parseJsonObject } from "../../../core/json.ts";
import { writeAtomically } from "../../../platform/paths.ts";

/** From this size up, llama.cpp's CPU attention works in tiles: at depth, 64 tokens take less time than 32. */
export const TILE_TOKENS = 64;

/** In units of one plain decoding step. */
export interface Costs {
  /** A batch with logits for each of its rows. */
  ofBatch(rows: number): number;
  /** One token from a prediction head or a draft model. */
  ofModelDraft(): number;
}

export type Device = "cpu" | "gpu" | "split";

const MODEL_DRAFT_GUESS = 0.1;

/** The CPU's are from `make bench BENCH=batches`. The GPU's follow reports from Metal, where 8 rows cost 6.5 steps. */
export function guessedCosts(device: Device): Costs {
  const onCpu = (rows: number) => 1.4 + (rows - 1) * (rows >= TILE_TOKENS ? 0.27 : 0.42);
  const onGpu = (rows: number) => Math.min(1 + (rows - 1) * 0.8, 6 + rows / 12);
  return {
    ofBatch: (rows) => (rows <= 1 ? 1 : (device === "gpu" ? onGpu : onCpu)(rows)),
    ofModelDraft: () => MODEL_DRAFT_GUESS,
  };
}

/** The median of so many is not moved by a moment of load. */
const KEPT_SAMPLES = 9;
const LEAST_SAMPLES = 3;
/** A step takes longer deep in the window, so it is a yardstick only this close to where it was timed. */
const NEARBY_TOKENS = 2048;
/** A shorter batch is mostly fixed cost, and says little about the rate. */
const LEAST_TOKENS_TO_TIME = 16;

/** A batch that cannot be cancelled, or that others wait behind, is sized to take about this long. */
const BATCH_SECONDS = 0.4;
/** A smaller batch leaves the device idle, and its low rate would then keep every later batch small. */
const LEAST_BATCH = { cpu: TILE_TOKENS, gpu: 2 * TILE_TOKENS };
/** On a GPU, for a request whose batches must not depend on a clock. */
const REPEATABLE_BATCH = 256;

const MODEL_DRAFT = "draft";
const READING = "reading";

/** The costs as measured, kept in a file for the next load. Batches are grouped by powers of two. */
export class MeasuredCosts implements Costs {
  readonly device: Device;
  readonly guessed: Costs;
  readonly #path: string | undefined;
  /** For batches and drafts, the cost as a multiple of the guess. For reading, tokens a second. */
  readonly #samples = new Map<string, number[]>();
  #steps: { ms: number; depth: number }[] = [];
  #hasNews = false;

  /** With no `path`, the guess stands. */
  constructor(device: Device, path: string | undefined) {
    this.device = device;
    this.guessed = guessedCosts(device);
    this.#path = path;
    for (const [name, values] of Object.entries(recall(path))) {
      const valid = [values]
        .flat()
        .filter((value): value is number => typeof value === "number" && value > 0);
      // A size that once looked too dear is never used, so each load forgets a sample until it is tried again.
      this.#samples.set(name, valid.slice(name === READING ? 0 : 1));
    }
  }

  /** Tokens a second when reading a prompt, in the last batch. */
  get readingRate(): number | undefined {
    return this.#samples.get(READING)?.at(-1);
  }

  ofBatch(rows: number): number {
    return rows <= 1 ? 1 : Math.max(1, this.guessed.ofBatch(rows) * this.#factor(groupOf(rows)));
  }

  ofModelDraft(): number {
    return MODEL_DRAFT_GUESS * (this.#median(MODEL_DRAFT) ?? 1);
  }

  /** How many tokens of a prompt to read at once. A model that is split copies weights for every batch, so it needs full ones. */
  readingBatch(most: number, { isShared, mustRepeat }: { isShared: boolean; mustRepeat: boolean }): number {
    if (this.device === "split" || (this.device === "cpu" && (mustRepeat || !isShared))) {
      return most;
    }
    const affordable = 2 ** Math.round(Math.log2((this.readingRate ?? 0) * BATCH_SECONDS));
    return Math.min(most, mustRepeat ? REPEATABLE_BATCH : Math.max(LEAST_BATCH[this.device], affordable));
  }

  /** A batch of one sequence, with logits for every row, after `depth` tokens. */
  recordBatch(rows: number, depth: number, ms: number): void {
    if (rows === 1) {
      this.#steps = [...this.#steps, { ms, depth }].slice(-KEPT_SAMPLES);
    } else {
      this.#compare(String(groupOf(rows)), depth, ms / this.guessed.ofBatch(rows));
    }
  }

  recordModelDraft(tokens: number, depth: number, ms: number): void {
    this.#compare(MODEL_DRAFT, depth, ms / tokens / MODEL_DRAFT_GUESS);
  }

  /** Returns the rate, if the batch was long enough to show it. */
  recordReading(tokens: number, ms: number): number | undefined {
    if (tokens < LEAST_TOKENS_TO_TIME) {
      return undefined;
    }
    this.#add(READING, (tokens * 1000) / ms);
    return this.readingRate;
  }

  save(): void {
    const path = this.#path;
    if (this.#hasNews && path !== undefined) {
      // If this fails, the next load starts from the guess.
      orUndefined(() => writeAtomically(path, JSON.stringify(Object.fromEntries(this.#samples))));
    }
    this.#hasNews = false;
  }

  /** A size that has not been timed is taken to be as cheap as the nearest that has, or it might never be tried. */
  #factor(group: number): number {
    const own = this.#median(String(group));
    for (let distance = 1; own === undefined && distance < groupOf(TILE_TOKENS); distance++) {
      const near = this.#median(String(group - distance)) ?? this.#median(String(group + distance));
      if (near !== undefined) {
        return Math.min(1, near);
      }
    }
    return own ?? 1;
  }

  #median(name: string): number | undefined {
    return median(this.#samples.get(name) ?? []);
  }

  #compare(name: string, depth: number, ms: number): void {
    const nearby = this.#steps.filter((step) => Math.abs(step.depth - depth) <= NEARBY_TOKENS);
    const step = median(nearby.map((each) => each.ms));
    if (step && this.#path !== undefined) {
      this.#add(name, ms / step);
    }
  }

  #add(name: string, value: number): void {
    this.#samples.set(name, [...(this.#samples.get(name) ?? []), value].slice(-KEPT_SAMPLES));
    this.#hasNews = true;
  }
}

function recall(path: string | undefined): JsonObject {
  return (
    orUndefined(() => (path === undefined ? undefined : parseJsonObject(readFileSync(path, "utf8")))) ?? {}
  );
}

function groupOf(rows: number): number {
  return Math.floor(Math.log2(rows));
}

function median(values: number[]): number | undefined {
  const sorted = values.toSorted((left, right) => left - right);
  return values.length < LEAST_SAMPLES ? undefined : sorted[Math.floor(values.length / 2)];
}
