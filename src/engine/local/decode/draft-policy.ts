import { type Costs, isDraftSize } from "./costs.ts";

/** What a draft is weighed against. */
export interface Terms {
  costs: Pick<Costs, "ofBatch">;
  /** What each guess costs to make. */
  perGuess: number;
  /** A recurrent state can forget this many guesses. If more are wrong, the good ones are decoded again. */
  undoable: number;
  /** The tokens for each step's cost that plain decoding gives, which is more than 1 in a shared batch. */
  plainGain: number;
}

/** A draft must promise this much more than plain decoding, since both estimates are rough. */
const LEAST_GAIN = 1.1;
/** So many of the latest outcomes count, at least, so that a change from prose to copying is noticed within a few lines. */
const LEAST_MEMORY = 50;
/** A kind of guess that is seldom wrong is remembered for this many misses, or its rate would swing with each. */
const REMEMBERED_MISSES = 4;
const MOST_MEMORY = 1000;

/** A running estimate of how often a kind of guess is right. */
export class HitRate {
  #hits: number;
  #tries: number;

  constructor(prior: number) {
    this.#tries = Math.max(8, 1 / (1 - prior));
    this.#hits = prior * this.#tries;
  }

  get value(): number {
    return this.#hits / this.#tries;
  }

  record(hit: boolean): void {
    const memory = Math.min(MOST_MEMORY, Math.max(LEAST_MEMORY, REMEMBERED_MISSES / (1 - this.value)));
    const kept = 1 - 1 / memory;
    this.#hits = this.#hits * kept + (hit ? 1 : 0);
    this.#tries = this.#tries * kept + 1;
  }
}

/**
 * The draft length with the most expected tokens for its cost, or 0 if none pays.
 * `chances[i]` is the chance that guess `i` is right, given that those before it were.
 */
export function bestDraft(chances: number[], terms: Terms): { length: number; gain: number } {
  const { costs, perGuess, undoable, plainGain } = terms;
  let best = { length: 0, gain: LEAST_GAIN * plainGain };
  let allRight = 1;
  let expected = 1;
  /** The expected cost of decoding the good guesses again, if the first wrong one is at or before each index. */
  const redone: number[] = [];
  for (const [index, chance] of chances.entries()) {
    const length = index + 1;
    redone.push((redone.at(-1) ?? 0) + allRight * (1 - chance) * (costs.ofBatch(index + 2) - 1));
    allRight *= chance;
    expected += allRight;
    const cost = costs.ofBatch(length + 1) + length * perGuess + (redone[index - undoable] ?? 0);
    if (isDraftSize(length + 1) && expected / cost > best.gain) {
      best = { length, gain: expected / cost };
    }
  }
  return best;
}
