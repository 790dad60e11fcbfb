import type { AssistantMessage, ToolCall } from "../core/conversation.ts";
import type { Generation } from "../core/engine.ts";
import type { Emit } from "../core/events.ts";
import { Failure } from "../core/failure.ts";
import { isJsonObject } from "../core/json.ts";
import { type ToolOutput, effectsOf, withWarnings } from "../core/tool.ts";
import type { ResolvedCall, Turn } from "../core/turn.ts";
import type { Feature, Verdict } from "./feature.ts";
import type { Host } from "./host.ts";
import { isGuided } from "./request.ts";

interface Patience {
  warnAt: number;
  refuseAt: number;
  mostRefusedRounds: number;
}

const PATIENT: Patience = { warnAt: 3, refuseAt: 6, mostRefusedRounds: 3 };
/** A very small model that has repeated a call hardly ever stops, whatever it is told. */
const STRICT: Patience = { warnAt: 2, refuseAt: 3, mostRefusedRounds: 1 };

const ADVICE = "Use what you have, try something different, or tell the user what is in the way.";

/** What one step has shown so far. */
interface Round {
  repeatedText?: boolean;
  anyValidCall?: boolean;
  anyNewResult?: boolean;
  refusedTool?: string;
}

/** Warns a model that goes in circles, and ends the turn if it keeps on. */
class TurnGuard {
  readonly #emit: Emit;
  readonly #patience: Patience;
  readonly #calls = new RepeatedCalls();
  /** Undefined if the decoder is not to avoid any. */
  readonly futile: FutileCalls | undefined;
  #written: ToolCall[] = [];
  #round: Round = {};
  #refusedRounds = 0;
  #invalidRounds = 0;
  #warnedOfText = false;

  constructor(emit: Emit, patience: Patience, repairs: boolean) {
    this.futile = repairs ? new FutileCalls() : undefined;
    this.#emit = emit;
    this.#patience = patience;
  }

  async generate(generation: Generation, next: (generation: Generation) => Promise<AssistantMessage>) {
    const stop = new AbortController();
    const streams = {
      text: new RepeatedText(false),
      thinking: new RepeatedText(false),
      call_delta: new RepeatedText(true),
    };
    this.#round = {};
    const { request } = generation;
    const avoid = this.futile?.all() ?? [];
    const reply = await next({
      request: avoid.length > 0 ? { ...request, avoid } : request,
      signal: AbortSignal.any([generation.signal, stop.signal]),
      emit: (event) => {
        generation.emit(event);
        const isWriting = event.type === "text" || event.type === "thinking" || event.type === "call_delta";
        if (isWriting && streams[event.type].push(event.text)) {
          this.#round.repeatedText = true;
          stop.abort();
        }
      },
    });
    this.#written = reply.calls;
    return reply;
  }

  async call(call: ResolvedCall, next: (call: ResolvedCall) => Promise<ToolOutput>): Promise<ToolOutput> {
    const { warnAt, refuseAt } = this.#patience;
    this.#round.anyValidCall = true;
    if (this.#calls.count(call) >= refuseAt - 1) {
      this.#round.refusedTool = call.tool.spec.name;
      throw new Failure(
        `refused: this exact call has given the same result ${refuseAt - 1} times. ${ADVICE}`,
      );
    }
    const output = await next(call);
    if (call.tool.polls) {
      this.#calls.recordPoll(output);
      this.futile?.clear();
      return output;
    }
    if (this.#calls.record(call, output)) {
      this.#round.anyNewResult = true;
    }
    const count = this.#calls.count(call);
    const written = this.#written.find(({ id }) => id === call.id);
    this.futile?.record(call, written, output);
    const warning = `[Warning: you have repeated this call ${count} times with the same result. ${ADVICE}]`;
    return count < warnAt ? output : withWarnings(output, warning);
  }

  judge(reply: AssistantMessage): Verdict | undefined {
    const { repeatedText, anyValidCall, anyNewResult, refusedTool } = this.#round;
    const { warnAt, refuseAt, mostRefusedRounds } = this.#patience;
    // As many as a valid call gets before the turn ends.
    const mostInvalidRounds = refuseAt - 1 + mostRefusedRounds;
    if (repeatedText && reply.stop === "interrupted") {
      return this.#judgeText();
    }
    this.#refusedRounds = anyNewResult ? 0 : this.#refusedRounds + (refusedTool === undefined ? 0 : 1);
    if (this.#refusedRounds >= mostRefusedRounds) {
      return this.#end(`the model kept repeating a call to ${refusedTool} that gives the same result`);
    }
    this.#invalidRounds = reply.calls.length > 0 && !anyValidCall ? this.#invalidRounds + 1 : 0;
    if (this.#invalidRounds >= mostInvalidRounds) {
      return this.#end(`${mostInvalidRounds} replies in a row had no valid tool call`);
    }
    return this.#invalidRounds === warnAt
      ? {
          note: "Warning: your calls have failed repeatedly. Read the last error and follow it, or answer in text.",
        }
      : undefined;
  }

  #judgeText(): Verdict {
    if (this.#warnedOfText) {
      return this.#end("the model kept repeating the same text");
    }
    this.#warnedOfText = true;
    this.#emit({ type: "notice", level: "warning", text: "Cut a reply that was repeating itself." });
    return { note: "Your reply was stopped because it kept repeating itself. Go on from there, briefly." };
  }

  #end(reason: string): Verdict {
    this.#emit({ type: "notice", level: "error", text: `Stopped a loop: ${reason}.` });
    return { end: "loop" };
  }
}

/** Each turn starts with a clean slate: after a new prompt, the same call may well be wanted again. */
export function loopGuardFeature(host: Host): Feature {
  const guards = new WeakMap<Turn, TurnGuard>();
  async function begin(turn: Turn): Promise<void> {
    if (host.settings["agent.loopGuard"]) {
      const isStrict = turn.subagent === undefined && isGuided(host);
      guards.set(turn, new TurnGuard(turn.emit, isStrict ? STRICT : PATIENT, host.settings["agent.repair"]));
    }
  }
  return {
    stage: "loop guard",
    beforeTurn: begin,
    beforeRestart: begin,
    // "It is there now, try again."
    beforePrompt: async (_, turn) => guards.get(turn)?.futile?.clear(),
    aroundGenerate: (generation, next, turn) =>
      guards.get(turn)?.generate(generation, next) ?? next(generation),
    aroundCall: (call, next, turn) => guards.get(turn)?.call(call, next) ?? next(call),
    afterStep: async (reply, turn) => guards.get(turn)?.judge(reply),
  };
}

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
class RepeatedCalls {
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

/** The calls, as the model wrote them, that could only fail again. */
class FutileCalls {
  readonly #calls = new Map<string, { written: ToolCall; outlastsReads: boolean }>();

  all(): ToolCall[] {
    return [...this.#calls.values()].map(({ written }) => written);
  }

  clear(): void {
    this.#calls.clear();
  }

  record(call: ResolvedCall, written: ToolCall | undefined, output: ToolOutput): void {
    const mayHaveChanged = mayHaveChangedSomething(call, output);
    for (const [key, { outlastsReads }] of this.#calls) {
      if (mayHaveChanged || (output.ok !== false && !outlastsReads)) {
        this.#calls.delete(key);
      }
    }
    // A command or a server may answer otherwise next time. A refusal is not to be got round by a call that differs a little.
    const effects = effectsOf(call.tool, call.args);
    const onFiles = effects.length > 0 && effects.every((effect) => "path" in effect);
    if (written && output.error?.code !== "refused" && onFiles && output.ok === false) {
      // A `write` that failed for want of a read is right once that is made. An `edit` needs none.
      this.#calls.set(keyOf(call), { written, outlastsReads: call.tool.spec.name === "edit" });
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
