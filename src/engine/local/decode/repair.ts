// Keeps a slip out of a reply, and so out of the context, where a model would see it and copy it.
import type { ToolCall } from "../../../core/conversation.ts";
import type { GenerationRequest } from "../../../core/engine.ts";
import { parseJson } from "../../../core/json.ts";
import type { ReplyReader } from "../chat/reply.ts";
import type { Model } from "../native/model.ts";

/** After this many the repeat stands, and the loop guard answers it. */
const MOST_RETURNS = 4;
/** Only the likeliest tokens are looked at. */
const CANDIDATES = 32;
/** It is finite, so a token that the grammar leaves no choice about is still taken. */
const PENALTY = 100;

export class Repair {
  readonly #model: Pick<Model, "logits" | "piece" | "facts">;
  readonly #reader: ReplyReader;
  readonly #request: GenerationRequest;
  /** For each token of the reply, how far its logit was from its closest rival's. */
  readonly #margins: number[] = [];
  /** By a token's place, the texts that may not follow there. */
  readonly #closed: Buffer[][] = [];
  #returns = 0;

  constructor(
    model: Pick<Model, "logits" | "piece" | "facts">,
    reader: ReplyReader,
    request: GenerationRequest,
  ) {
    this.#model = model;
    this.#reader = reader;
    this.#request = request;
  }

  /** Has `draw` sample the reply's token at `place` from the logits in `row`, less the ways that are closed. */
  sample(row: number, place: number, draw: () => number): number {
    const logits = this.#model.logits(row);
    const candidates = likeliest(logits);
    const of = (token: number) => logits[token] ?? 0;
    for (const token of candidates.filter((each) => this.#isClosed(place, each))) {
      logits[token] = of(token) - PENALTY;
    }
    const token = draw();
    const rivals = candidates.filter((each) => each !== token).map(of);
    this.#margins[place] = Math.abs(of(token) - Math.max(...rivals));
    return token;
  }

  /**
   * If the finished reply opens with a call that is to be avoided, how many of its tokens to keep. Until a call is whole it
   * may still differ, and by then only a choice further back can change it: the one that the model was least sure of.
   */
  wayBack(sampled: readonly number[]): number | undefined {
    const { avoid = [], callable } = this.#request;
    const [call] = this.#reader.calls(callable);
    if (this.#returns === MOST_RETURNS || !avoid.some((other) => isSame(call, other))) {
      return undefined;
    }
    const marks = new Set(this.#model.facts.specialTokens.map(({ id }) => id));
    const margin = (place: number) => this.#margins[place] ?? Infinity;
    const [start, end] = this.#reader.argumentSpan();
    const places = [...sampled.keys()].slice(start, end).filter((place) => !marks.has(sampled[place] ?? 0));
    const [place] = places.sort((left, right) => margin(left) - margin(right));
    if (place !== undefined) {
      const text = Buffer.concat(sampled.slice(place).map((token) => Buffer.from(this.#model.piece(token))));
      this.#closed.length = place + 1;
      (this.#closed[place] ??= []).push(text);
      this.#returns += 1;
    }
    return place;
  }

  /** Other tokens can spell the same text. */
  #isClosed(place: number, token: number): boolean {
    return (this.#closed[place] ?? []).some((text) => {
      const piece = this.#model.piece(token);
      return text.subarray(0, piece.length).equals(piece);
    });
  }
}

function isSame(call: ToolCall | undefined, other: ToolCall): boolean {
  const valueOf = (json: string) => parseJson(json) ?? json;
  return call?.name === other.name && Bun.deepEquals(valueOf(call.arguments), valueOf(other.arguments));
}

function likeliest(logits: Float32Array): number[] {
  const best: { token: number; logit: number }[] = [];
  let least = -Infinity;
  for (let token = 0; token < logits.length; token++) {
    const logit = logits[token] ?? least;
    if (logit > least) {
      best.splice(best.findLastIndex((each) => each.logit >= logit) + 1, 0, { token, logit });
      best.splice(CANDIDATES);
      least = best[CANDIDATES - 1]?.logit ?? least;
    }
  }
  return best.map(({ token }) => token);
}
