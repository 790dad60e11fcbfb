/** From this size up, llama.cpp's CPU attention works in tiles: at depth, 64 tokens take less time than 32. */
export const TILE_TOKENS = 64;

/** What checking a draft costs, in units of one plain decoding step. */
export interface DraftCosts {
  /** Paid by any batch of more than one token. */
  fixed: number;
  perToken: number;
  /** Replaces `perToken` in a batch of `TILE_TOKENS`. */
  perTiledToken?: number;
  /** A rejection takes the whole batch back, so its good tokens are decoded again. */
  redoesOnRejection: boolean;
}

/** A draft must promise this much more than plain decoding, since both estimates are rough. */
const LEAST_GAIN = 1.15;
/** Old outcomes fade, so that a change from prose to copying is noticed within a few lines. */
const MEMORY = 0.98;

/** A running estimate of how often a kind of guess is right. */
export class HitRate {
  #hits: number;
  #tries: number;

  constructor(prior: number, weight = 8) {
    this.#hits = prior * weight;
    this.#tries = weight;
  }

  get value(): number {
    return this.#hits / this.#tries;
  }

  record(hit: boolean): void {
    this.#hits = this.#hits * MEMORY + (hit ? 1 : 0);
    this.#tries = this.#tries * MEMORY + 1;
  }
}

/**
 * The draft length with the most expected tokens for its cost, or 0 if none pays.
 * `chances[i]` is the chance that guess `i` is right, given that those before it were.
 * Costs are constants rather than timings, so that a seeded run repeats exactly.
 */
export function bestDraftLength(chances: number[], costs: DraftCosts): number {
  let best = { length: 0, gain: LEAST_GAIN };
  let allRight = 1;
  let expected = 1;
  let redone = 0;
  for (const [index, chance] of chances.entries()) {
    redone += allRight * (1 - chance) * (costs.fixed + (index + 1) * costs.perToken);
    allRight *= chance;
    expected += allRight;
    const perToken = index + 2 >= TILE_TOKENS ? (costs.perTiledToken ?? costs.perToken) : costs.perToken;
    const cost = 1 + costs.fixed + (index + 1) * perToken + (costs.redoesOnRejection ? redone : 0);
    if (expected / cost > best.gain) {
      best = { length: index + 1, gain: expected / cost };
    }
  }
  return best.length;
}
