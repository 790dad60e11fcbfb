import type { Sequence } from "../cache/sequence.ts";
import type { Model } from "../native/model.ts";
import { isCell } from "../vision/cells.ts";
import { type Costs, type MeasuredCosts, TILE_TOKENS } from "./costs.ts";
import { HitRate, type Terms, bestDraft } from "./draft-policy.ts";
import { type Match, NgramIndex } from "./ngrams.ts";

export const LONGEST_DRAFT = TILE_TOKENS - 1;
export const MODEL_DRAFT_LENGTH = 4;

/** A match of at least `from` tokens starts out trusted this far. One that takes up a copy again earns trust sooner. */
const LONG_MATCH = { from: 24, fromResumed: 6, chance: 0.985 };
/** What a short match is worth in a call says nothing about prose, so these start afresh with each reply. */
const SHORT_MATCHES = [
  { from: 12, fromResumed: 3, chance: 0.88 },
  { from: 6, fromResumed: 0, chance: 0.7 },
  { from: 0, fromResumed: 0, chance: 0.45 },
];
/** A draft model that has stopped paying is tried again after this many tokens. */
const RETRY_AFTER_TOKENS = 64;

/** How often each kind of guess has been right. It outlasts a reply. */
export class Experience {
  readonly model = new HitRate(0.85);
  /** The grammar fixes the text, but the model may split it otherwise, most of all where it ends. */
  readonly forced = new HitRate(0.95);
  readonly lastForced = new HitRate(0.6);
  readonly longMatch = new HitRate(LONG_MATCH.chance);
}

interface Setting {
  model: Pick<Model, "facts" | "draft" | "acceptDraft">;
  costs: Costs & Partial<Pick<MeasuredCosts, "recordModelDraft">>;
  experience: Experience;
  /** The tokens that the grammar leaves no choice about next. */
  forced: () => number[];
}

interface Occasion {
  sequence: Pick<Sequence, "id" | "position">;
  /** The sampled token that the guesses follow. */
  last: number;
  most: number;
  /** How many replies would share a plain step. */
  replies: number;
}

/** Proposes tokens of one reply for the model to check in one batch, when that is likely to be faster. */
export class Speculator {
  readonly #setting: Setting;
  readonly #ngrams: NgramIndex;
  readonly #matches: (typeof LONG_MATCH & { rate: HitRate })[];
  /** Those that have not been sampled yet. */
  #forced: number[] = [];
  #modelDraft: { sequence: number; length: number } | undefined;
  #tokensSinceModelDraft = 0;

  /** `earlier` is the prompt and then other text that the reply may copy. The latest occurrence of a text wins. */
  constructor(setting: Setting, earlier: readonly number[]) {
    this.#setting = setting;
    this.#matches = [
      { ...LONG_MATCH, rate: setting.experience.longMatch },
      ...SHORT_MATCHES.map((kind) => ({ ...kind, rate: new HitRate(kind.chance) })),
    ];
    this.#ngrams = new NgramIndex(earlier.filter((token) => !isCell(token)));
  }

  /** Every sampled token tests the current guesses for free, so the rates are known before a draft is risked. */
  observe(token: number): void {
    const { experience } = this.#setting;
    const { match } = this.#ngrams;
    if (match !== undefined) {
      this.#rateOf(match)?.record(this.#ngrams.continuation(1)[0] === token);
    }
    const [forced, ...rest] = this.#forced;
    if (forced !== undefined) {
      (rest.length > 0 ? experience.forced : experience.lastForced).record(forced === token);
    }
    this.#forced = forced === token ? rest : [];
    this.#ngrams.push(token);
    this.#tokensSinceModelDraft += 1;
  }

  propose(occasion: Occasion): number[] {
    const { model, costs } = this.#setting;
    const { recurrent, recurrentSnapshots } = model.facts;
    const { replies } = occasion;
    const undoable = recurrent ? recurrentSnapshots : Infinity;
    const terms = { costs, perGuess: 0, undoable, plainGain: Math.max(1, replies / costs.ofBatch(replies)) };
    const most = Math.min(occasion.most, LONGEST_DRAFT);
    const [best] = [this.#fromGrammar(most), this.#fromCopy(most)]
      .map(({ tokens, chances }) => ({ tokens, ...bestDraft(chances, terms) }))
      .sort((left, right) => right.gain - left.gain);
    return best?.length ? best.tokens.slice(0, best.length) : this.#fromModel(occasion, terms);
  }

  /** Reports how many guesses of the last proposal were right. */
  settle(accepted: number): void {
    const draft = this.#modelDraft;
    this.#modelDraft = undefined;
    if (draft !== undefined) {
      for (let index = 0; index < Math.min(accepted + 1, draft.length); index++) {
        this.#setting.experience.model.record(index < accepted);
      }
      this.#setting.model.acceptDraft(draft.sequence, accepted);
    }
  }

  /** For the guess that is `ahead` tokens past the match. */
  #rateOf({ length, isResumed }: Match, ahead = 0): HitRate | undefined {
    return this.#matches.find(({ from, fromResumed }) => length + ahead >= (isResumed ? fromResumed : from))
      ?.rate;
  }

  #fromGrammar(most: number) {
    const { forced, lastForced } = this.#setting.experience;
    const all = (this.#forced = this.#setting.forced());
    const tokens = all.slice(0, most);
    return {
      tokens,
      chances: tokens.map((_, index) => (index < all.length - 1 ? forced : lastForced).value),
    };
  }

  #fromCopy(most: number) {
    const { match } = this.#ngrams;
    const tokens = this.#ngrams.continuation(most);
    const chanceAt = (index: number) => (match && this.#rateOf(match, index)?.value) ?? 0;
    return { tokens, chances: tokens.map((_, index) => chanceAt(index)) };
  }

  #fromModel({ sequence, last, most, replies }: Occasion, terms: Terms): number[] {
    const { model, costs, experience } = this.#setting;
    if (!model.facts.drafts || most === 0) {
      return [];
    }
    const chances = Array.from({ length: Math.min(most, MODEL_DRAFT_LENGTH) }, () => experience.model.value);
    const isRetry = replies === 1 && this.#tokensSinceModelDraft >= RETRY_AFTER_TOKENS;
    const length = bestDraft(chances, { ...terms, perGuess: costs.ofModelDraft() }).length || Number(isRetry);
    if (length === 0) {
      return [];
    }
    const { id, position } = sequence;
    const started = performance.now();
    const draft = model.draft(id, last, position, length);
    // A draft that ends early has also computed the guess that it doubted.
    costs.recordModelDraft?.(Math.min(length, draft.length + 1), position, performance.now() - started);
    this.#tokensSinceModelDraft = 0;
    if (draft.length === 0) {
      experience.model.record(false);
    } else {
      this.#modelDraft = { sequence: id, length: draft.length };
    }
    return draft;
  }
}
