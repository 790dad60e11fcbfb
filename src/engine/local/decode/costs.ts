// What a batch costs on this device. It starts as a guess, and every batch that is decoded anyway corrects it.
import { existsSync, readFileSync } from "node:fs";
import { dirname } from "node:path";
import { orUndefined } from "../../../core/failure.ts";
import { type JsonObject, parseJsonObject } from "../../../core/json.ts";
import { writeAtomically } from "../../../platform/paths.ts";

/** From this size up, llama.cpp's CPU attention works in tiles: at depth, 64 tokens take less time than 32. */
export const TILE_TOKENS = 64;

/** Kernels take longer batches in tiles, so that on one CPU 12 rows cost a third more than 16. */
const MOST_UNTILED_ROWS = 8;

/** The sizes of batch that are used for drafts, and timed. */
export function isDraftSize(rows: number): boolean {
  return rows <= MOST_UNTILED_ROWS || Number.isInteger(Math.log2(rows));
}

const DRAFT_SIZES = Array.from({ length: TILE_TOKENS - 1 }, (_, index) => index + 2).filter(isDraftSize);

/** In units of one plain decoding step. */
export interface Costs {
  /** A batch with logits for each of its rows. */
  ofBatch(rows: number): number;
  /** One token from a prediction head or a draft model. */
  ofModelDraft(): number;
}

type Device = "cpu" | "gpu" | "split";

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

/** The costs as measured, kept in a file for the next load. */
export class MeasuredCosts implements Costs {
  readonly device: Device;
  readonly guessed: Costs;
  readonly #path: string | undefined;
  /** For a size of batch and for a model's draft, the cost in steps. For reading, tokens a second. */
  readonly #samples = new Map<string, number[]>();
  /** Every step weighs every length of draft, so the costs are worked out once for each new sample. */
  readonly #batchCosts = new Map<number, number>();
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
    const cost = () => Math.max(1, this.#median(String(rows)) ?? this.#untimed(rows));
    return rows <= 1 ? 1 : this.#batchCosts.getOrInsertComputed(rows, cost);
  }

  ofModelDraft(): number {
    return this.#median(MODEL_DRAFT) ?? MODEL_DRAFT_GUESS;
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
    } else if (isDraftSize(rows)) {
      this.#compare(String(rows), depth, ms);
    }
  }

  recordModelDraft(tokens: number, depth: number, ms: number): void {
    this.#compare(MODEL_DRAFT, depth, ms / tokens);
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
    // Writing would make a deleted home again.
    if (this.#hasNews && path !== undefined && existsSync(dirname(path))) {
      // If this fails, the next load starts from the guess.
      orUndefined(() => writeAtomically(path, JSON.stringify(Object.fromEntries(this.#samples))));
    }
    this.#hasNews = false;
  }

  /**
   * The guess, corrected by the nearest size that has been timed. For a size that a draft may have it is only ever
   * lowered, since one that looked too dear would never be tried.
   */
  #untimed(rows: number): number {
    const guess = this.guessed.ofBatch(rows);
    const distance = ({ size }: { size: number }) => Math.abs(Math.log(size / rows));
    const [nearest] = DRAFT_SIZES.flatMap((size) => {
      const cost = this.#median(String(size));
      return cost === undefined ? [] : [{ size, cost }];
    }).sort((left, right) => distance(left) - distance(right));
    if (nearest === undefined) {
      return guess;
    }
    const scaled = (guess * nearest.cost) / this.guessed.ofBatch(nearest.size);
    if (!isDraftSize(rows)) {
      return scaled;
    }
    // A shorter run of tiles may cost as little for each row as a longer one.
    const isFewerTiles = rows > MOST_UNTILED_ROWS && rows < nearest.size;
    return Math.min(guess, scaled, isFewerTiles ? (rows * nearest.cost) / nearest.size : Infinity);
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
    this.#batchCosts.clear();
    this.#hasNews = true;
  }
}

function recall(path: string | undefined): JsonObject {
  return (
    orUndefined(() => (path === undefined ? undefined : parseJsonObject(readFileSync(path, "utf8")))) ?? {}
  );
}

function median(values: number[]): number | undefined {
  const sorted = values.toSorted((left, right) => left - right);
  return values.length < LEAST_SAMPLES ? undefined : sorted[Math.floor(values.length / 2)];
}
