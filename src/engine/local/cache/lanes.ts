import { commonLength } from "../chat/framer.ts";
import type { Sequence } from "./sequence.ts";
import type { Snapshot, SnapshotStore } from "./store.ts";

/** Loading a token's state is at least this many times faster than computing it. */
const LOAD_ADVANTAGE = 100;

/**
 * Shares the model's one sequence between lanes: the conversation, its forks and side generations.
 * Each starts from the deepest state that prefixes it, and what it displaces is set aside first.
 * One sequence means that a lane gets the whole window, however long the others are.
 */
export class Lanes {
  readonly #sequence: Sequence;
  readonly #store: SnapshotStore;
  readonly #leastTokensToKeep: number;
  /** How many resident tokens someone will come back to. Those beyond are a finished side generation's. */
  #wanted = 0;

  constructor(sequence: Sequence, store: SnapshotStore, leastTokensToKeep: number) {
    this.#sequence = sequence;
    this.#store = store;
    this.#leastTokensToKeep = leastTokensToKeep;
  }

  /** Leaves the sequence holding as long an opening of `tokens` as can be had without decoding. */
  switchTo(tokens: readonly number[]): void {
    const resident = this.#residentReach(tokens);
    const better = this.#candidates(tokens, resident);
    const continues = commonLength(this.#sequence.tokens, tokens) >= this.#wanted;
    // What the two have in common is lost too, as far back as a model with checkpoints has to go.
    if (!continues && this.#wanted - resident >= this.#leastTokensToKeep) {
      this.save();
    }
    if (better.some((snapshot) => this.#store.load(snapshot))) {
      this.#wanted = 0;
    }
    this.#sequence.rewind(commonLength(this.#sequence.tokens, tokens));
    this.#wanted = Math.min(this.#wanted, this.#sequence.tokens.length);
  }

  /** If what is wanted is `superseded`, only the part that `tokens` shares still is, and the rest is not saved. */
  giveUp(superseded: readonly number[], tokens: readonly number[]): void {
    const resident = this.#sequence.tokens;
    if (commonLength(resident, superseded) >= this.#wanted) {
      this.#wanted = Math.min(this.#wanted, commonLength(resident, tokens));
    }
  }

  /** Says that a later prompt will continue what the sequence now holds. */
  keep(): void {
    this.#wanted = this.#sequence.tokens.length;
  }

  /** Sets aside what is wanted, unless a saved state already reaches it. */
  save(): void {
    const wanted = this.#sequence.tokens.slice(0, this.#wanted);
    if (
      wanted.length > 0 &&
      !this.#store.list().some((saved) => this.#store.reach(saved, wanted) === wanted.length)
    ) {
      this.#store.capture("tip");
    }
  }

  #residentReach(tokens: readonly number[]): number {
    return this.#sequence.reach(commonLength(this.#sequence.tokens, tokens));
  }

  /** The saved states that beat the resident one, best first. */
  #candidates(tokens: readonly number[], resident: number): Snapshot[] {
    return this.#store
      .list()
      .map((snapshot) => ({
        snapshot,
        worth: this.#store.reach(snapshot, tokens) - snapshot.tokens.length / LOAD_ADVANTAGE,
      }))
      .filter(({ worth }) => worth > resident)
      .sort((left, right) => right.worth - left.worth)
      .map(({ snapshot }) => snapshot);
  }
}
