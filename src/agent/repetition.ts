import { isJsonObject } from "../core/json.ts";
import { type ToolOutput, effectsOf } from "../core/tool.ts";
import type { ResolvedCall } from "../core/turn.ts";

/** What differs between two runs of a command that did the same: its job, its output file and its timings. */
const INCIDENTAL = /\bjob=\S+|\boutput_file=.*|\b\d+(?:\.\d+)? ?(?:ms|s|secs?|seconds)\b/g;
/** How many characters of exact repetition make a loop. People ask for less than this on purpose. */
const SPANS = { prose: 3000, layout: 32_000, call: 128_000 };
const FEWEST_REPEATS = 4;
/** Counted in characters, because a piece is many tokens long when drafts are accepted, as they are in a loop. */
const CHECK_EVERY = 256;
const PROBE_LENGTH = 200;
const MOST_PROBES = 20;

/** Counts, for one turn, how often each call has given the same result with no change in between. */
export class RepeatedCalls {
  readonly #seen = new Set<string>();
  readonly #runs = new Map<string, { outcome: string; count: number }>();

  count(call: ResolvedCall): number {
    return this.#runs.get(keyOf(call))?.count ?? 0;
  }

  /** Returns whether this turn had not yet seen this call give this result. */
  record(call: ResolvedCall, output: ToolOutput): boolean {
    const key = keyOf(call);
    const outcome = `${key}:${Bun.hash(output.text.replaceAll(INCIDENTAL, ""))}`;
    const isNew = !this.#seen.has(outcome);
    this.#seen.add(outcome);
    // A change that was made before is part of a cycle, and starts nothing afresh.
    if (isNew && mayHaveChangedSomething(call, output)) {
      this.#runs.clear();
    }
    const last = this.#runs.get(key);
    this.#runs.set(key, { outcome, count: last?.outcome === outcome ? last.count + 1 : 1 });
    return isNew;
  }

  /** While a job runs, anything may change. */
  recordPoll(output: ToolOutput): void {
    if (output.running) {
      this.#runs.clear();
    }
  }
}

function keyOf({ tool, args }: ResolvedCall): string {
  const sorted = JSON.stringify(args, (_key, value: unknown) =>
    isJsonObject(value)
      ? Object.fromEntries(Object.entries(value).sort(([left], [right]) => (left < right ? -1 : 1)))
      : value,
  );
  return `${tool.spec.name}:${Bun.hash(sorted)}`;
}

/** A file tool that failed changed nothing, while a command may have. */
function mayHaveChangedSomething({ tool, args }: ResolvedCall, output: ToolOutput): boolean {
  return effectsOf(tool, args).some(
    ({ kind }) => kind === "execute" || (kind !== "read" && kind !== "network" && output.ok !== false),
  );
}

/** Watches one stream for a stretch that repeats, over and over. */
export class RepeatedText {
  readonly #isCall: boolean;
  #text = "";
  #unchecked = 0;

  constructor(isCall: boolean) {
    this.#isCall = isCall;
  }

  /** Takes the next piece, and returns whether the stream is now in a loop. */
  push(piece: string): boolean {
    this.#text += piece;
    this.#unchecked += piece.length;
    if (this.#unchecked < CHECK_EVERY) {
      return false;
    }
    this.#unchecked = 0;
    this.#text = this.#text.slice(-SPANS.call);
    if (this.#isCall) {
      return repeatingUnit(this.#text, SPANS.call) !== undefined;
    }
    // A model in a loop drifts in its spaces and line breaks.
    const unit = repeatingUnit(this.#text.slice(-2 * SPANS.prose).replaceAll(/\s+/g, ""), SPANS.prose);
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
