/** How many characters of exact repetition make a loop. People ask for less than this on purpose. */
const SPANS = { prose: 4000, layout: 32_000, call: 128_000 };
const FEWEST_REPEATS = 4;
/** A piece is about a token, so a check costs next to nothing for each. */
const PIECES_PER_CHECK = 64;
const PROBE_LENGTH = 200;
const MOST_PROBES = 20;

/** Watches one stream for a stretch that repeats exactly, over and over. */
export class RepeatedText {
  readonly #isCall: boolean;
  #text = "";
  #pieces = 0;

  constructor(isCall: boolean) {
    this.#isCall = isCall;
  }

  /** Takes the next piece, and returns whether the stream is now in a loop. */
  push(piece: string): boolean {
    this.#text += piece;
    this.#pieces += 1;
    if (this.#pieces % PIECES_PER_CHECK !== 0) {
      return false;
    }
    this.#text = this.#text.slice(-SPANS.call);
    if (this.#isCall) {
      return repeatingUnit(this.#text, SPANS.call) !== undefined;
    }
    const unit = repeatingUnit(this.#text, SPANS.prose);
    const isProse =
      unit !== undefined && /\p{L}/u.test(unit) && !unit.includes("|") && !endsInFence(this.#text);
    return isProse || repeatingUnit(this.#text, SPANS.layout) !== undefined;
  }
}

/** The text that the last `span` characters consist of, if they repeat one. */
function repeatingUnit(text: string, span: number): string | undefined {
  if (text.length < span) {
    return undefined;
  }
  const tail = text.slice(-span);
  const probe = tail.slice(0, PROBE_LENGTH);
  let period = 0;
  for (let tries = 0; tries < MOST_PROBES; tries++) {
    period = tail.indexOf(probe, period + 1);
    if (period === -1 || period > span / FEWEST_REPEATS) {
      return undefined;
    }
    if (tail.startsWith(tail.slice(period))) {
      return tail.slice(0, period);
    }
  }
  return undefined;
}

function endsInFence(text: string): boolean {
  return (text.match(/^[ \t]*```/gm)?.length ?? 0) % 2 === 1;
}
