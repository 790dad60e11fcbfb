import type { AssistantMessage } from "../core/conversation.ts";
import type { Generation } from "../core/engine.ts";
import type { Emit } from "../core/events.ts";
import { Failure } from "../core/failure.ts";
import type { ToolOutput } from "../core/tool.ts";
import type { ResolvedCall, Turn } from "../core/turn.ts";
import type { Feature, Verdict } from "./feature.ts";
import type { Host } from "./host.ts";
import { RepeatedCalls, RepeatedText } from "./repetition.ts";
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
  #round: Round = {};
  #refusedRounds = 0;
  #invalidRounds = 0;
  #warnedOfText = false;

  constructor(emit: Emit, patience: Patience) {
    this.#emit = emit;
    this.#patience = patience;
  }

  generate(generation: Generation, next: (generation: Generation) => Promise<AssistantMessage>) {
    const stop = new AbortController();
    const streams = {
      text: new RepeatedText(false),
      thinking: new RepeatedText(false),
      call_delta: new RepeatedText(true),
    };
    this.#round = {};
    return next({
      ...generation,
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
      return output;
    }
    if (this.#calls.record(call, output)) {
      this.#round.anyNewResult = true;
    }
    const count = this.#calls.count(call);
    const warning = `[Warning: you have repeated this call ${count} times with the same result. ${ADVICE}]`;
    return count < warnAt ? output : { ...output, text: `${output.text}\n${warning}` };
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
  return {
    stage: "loop guard",
    async beforeTurn(turn) {
      if (host.settings["agent.loopGuard"]) {
        const isStrict = turn.subagent === undefined && isGuided(host);
        guards.set(turn, new TurnGuard(turn.emit, isStrict ? STRICT : PATIENT));
      }
    },
    aroundGenerate: (generation, next, turn) =>
      guards.get(turn)?.generate(generation, next) ?? next(generation),
    aroundCall: (call, next, turn) => guards.get(turn)?.call(call, next) ?? next(call),
    afterStep: async (reply, turn) => guards.get(turn)?.judge(reply),
  };
}
