import type { Model } from "../native/model.ts";
import { isCell } from "../vision/cells.ts";
import { type DraftCosts, HitRate, TILE_TOKENS, bestDraftLength } from "./draft-policy.ts";
import { NgramIndex } from "./ngrams.ts";

export const LONGEST_DRAFT = TILE_TOKENS - 1;
export const MODEL_DRAFT_LENGTH = 4;

/** The CPU's were measured with `make bench BENCH=batches`. The GPU's are a cautious guess. */
const CPU_COSTS = { fixed: 0.4, perToken: 0.42, perTiledToken: 0.27 };
const GPU_COSTS = { fixed: 0.3, perToken: 0.2 };

/** A match of at least `from` tokens starts out trusted this far. */
const PRIORS = [
  { from: 24, chance: 0.97 },
  { from: 12, chance: 0.88 },
  { from: 6, chance: 0.7 },
  { from: 0, chance: 0.45 },
];
/** A draft model that has stopped paying is tried again after this many tokens. */
const RETRY_AFTER_TOKENS = 64;
/** What one token from a draft model costs beside the main model's. */
const MODEL_DRAFT_COST = 0.1;

/** Proposes tokens for the model to check in one batch, when that is likely to be faster. */
export class Speculator {
  readonly #model: Pick<Model, "facts" | "draft" | "acceptDraft">;
  readonly #costs: DraftCosts;
  readonly #matchRates = PRIORS.map(({ from, chance }) => ({ from, rate: new HitRate(chance) }));
  readonly #modelRate = new HitRate(0.85);
  #ngrams = new NgramIndex([]);
  #modelDrafted = 0;
  #tokensSinceModelDraft = 0;

  constructor(model: Pick<Model, "facts" | "draft" | "acceptDraft">, onGpu: boolean) {
    this.#model = model;
    const redoesOnRejection = model.facts.recurrent;
    // Saving a recurrent state before the batch is about a fifth of a step.
    const saving = redoesOnRejection ? 0.2 : 0;
    const costs = onGpu ? GPU_COSTS : CPU_COSTS;
    this.#costs = { ...costs, fixed: costs.fixed + saving, redoesOnRejection };
  }

  /** The latest occurrence of a text wins, so `sources` go after the prompt. */
  begin(prompt: readonly number[], sources: readonly number[] = []): void {
    this.#ngrams = new NgramIndex([...prompt.filter((token) => !isCell(token)), ...sources]);
  }

  /** Every sampled token tests the current match for free, so the rates are known before a draft is risked. */
  observe(token: number): void {
    const { match } = this.#ngrams;
    if (match !== undefined) {
      this.#rateFor(match.length)?.record(this.#ngrams.continuation(1)[0] === token);
    }
    this.#ngrams.push(token);
    this.#tokensSinceModelDraft += 1;
  }

  /** Guesses for what follows `last`, which will be decoded at `position`. */
  propose(last: number, position: number, most: number): number[] {
    const copied = this.#ngrams.continuation(Math.min(most, LONGEST_DRAFT));
    const matched = this.#ngrams.match?.length ?? 0;
    const chances = copied.map((_, index) => this.#rateFor(matched + index)?.value ?? 0);
    const length = bestDraftLength(chances, this.#costs);
    return length > 0 ? copied.slice(0, length) : this.#fromModel(last, position, most);
  }

  /** Reports how many guesses of the last proposal were right. */
  settle(accepted: number): void {
    for (let index = 0; index < Math.min(accepted + 1, this.#modelDrafted); index++) {
      this.#modelRate.record(index < accepted);
    }
    if (this.#modelDrafted > 0) {
      this.#model.acceptDraft(accepted);
    }
    this.#modelDrafted = 0;
  }

  #fromModel(last: number, position: number, most: number): number[] {
    const { drafts, recurrent, recurrentSnapshots } = this.#model.facts;
    if (!drafts || most === 0) {
      return [];
    }
    const costs = {
      ...this.#costs,
      perToken: this.#costs.perToken + MODEL_DRAFT_COST,
      redoesOnRejection: recurrent && recurrentSnapshots < MODEL_DRAFT_LENGTH,
    };
    const chances = Array.from({ length: Math.min(most, MODEL_DRAFT_LENGTH) }, () => this.#modelRate.value);
    const length =
      bestDraftLength(chances, costs) || (this.#tokensSinceModelDraft >= RETRY_AFTER_TOKENS ? 1 : 0);
    if (length === 0) {
      return [];
    }
    const draft = this.#model.draft(last, position, length);
    this.#tokensSinceModelDraft = 0;
    this.#modelDrafted = draft.length;
    if (draft.length === 0) {
      this.#modelRate.record(false);
    }
    return draft;
  }

  #rateFor(matchLength: number): HitRate | undefined {
    return this.#matchRates.find(({ from }) => matchLength >= from)?.rate;
  }
}
