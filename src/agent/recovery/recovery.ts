import { type AssistantMessage, type ToolCall, type ToolSpec, UNREADABLE } from "../../core/conversation.ts";
import type { Generation } from "../../core/engine.ts";
import type { Turn } from "../../core/turn.ts";
import type { Feature, Verdict } from "../feature.ts";
import type { ScanJson, WrittenCall } from "./cursor.ts";
import { Curtain } from "./curtain.ts";
import { type Reader, extractCalls, isProse, trailingCalls } from "./extract.ts";
import { findOpener } from "./openers.ts";

export interface RecoveryCapabilities {
  scanJson: ScanJson;
  findToolSpec(written: string, specs: ToolSpec[]): ToolSpec | undefined;
  runsCallsInThinking(): boolean;
}

type Next = (generation: Generation) => Promise<AssistantMessage>;

const NOTES = {
  empty: "Your reply was empty. Go on: call a tool, or give your answer.",
  tooLong: "You reached the length limit before answering. Think less, then call a tool or give your answer.",
  inThinking: "Your thinking is closed. A tool call inside it is not run, so make the call now, outside it.",
};

/** Turns calls written as text into calls, and never lets a reply with nothing in it end a turn quietly. */
export function recoveryFeature(capabilities: RecoveryCapabilities): Feature {
  const calledInThinking = new WeakSet<Turn>();
  const retried = new WeakSet<Turn>();
  return {
    stage: "recovery",
    async aroundGenerate(generation, next, turn) {
      const reader = readerFor(generation, capabilities);
      const reply = await (reader ? recoverFromText(generation, next, reader) : next(generation));
      if (reply.stop === "length") {
        const text = "The reply was cut off by the length limit (-n, the server's own, or the window).";
        generation.emit({ type: "notice", level: "warning", text });
      }
      const mayHaveCalled = reader !== undefined && isEmpty(reply) && reply.stop !== "interrupted";
      const calls = mayHaveCalled ? trailingCalls(reply.thinking, reader) : [];
      calledInThinking.delete(turn);
      if (calls.length > 0 && capabilities.runsCallsInThinking()) {
        return { ...reply, calls: calls.map(withId) };
      }
      if (calls.length > 0) {
        calledInThinking.add(turn);
      }
      return reply;
    },
    async afterStep(reply, turn) {
      if (!isEmpty(reply)) {
        retried.delete(turn);
        return undefined;
      }
      if (retried.has(turn)) {
        return giveUp(turn, calledInThinking.has(turn));
      }
      retried.add(turn);
      turn.emit({ type: "notice", text: "The model gave no answer, so plank is asking once more." });
      const usual = reply.stop === "length" ? NOTES.tooLong : NOTES.empty;
      return { note: calledInThinking.has(turn) ? NOTES.inThinking : usual };
    },
  };
}

/** Undefined when this generation may not call a tool. */
function readerFor({ request }: Generation, capabilities: RecoveryCapabilities): Reader | undefined {
  if (request.toolChoice === "none" || request.callable.length === 0) {
    return undefined;
  }
  return {
    scanJson: capabilities.scanJson,
    toolName: (written) => capabilities.findToolSpec(written, request.callable)?.name,
  };
}

async function recoverFromText(
  generation: Generation,
  next: Next,
  reader: Reader,
): Promise<AssistantMessage> {
  const { emit } = generation;
  const curtain = new Curtain((held) => isProse(held, reader));
  const show = (type: "text" | "thinking", text: string) => text !== "" && emit({ type, text });
  const reply = await next({
    ...generation,
    emit(event) {
      if (event.type !== "text") {
        emit(event);
        return;
      }
      show("text", curtain.push(event.text));
      if (curtain.drawn) {
        emit({ type: "call_delta", index: 0, name: "a call", text: event.text });
      }
    },
  });
  const { calls, text, thinking } = extractCalls(reply.text, reader);
  // Beside calls that the engine did parse, markup is an echo of them or a quotation.
  if (text === reply.text || reply.calls.some(({ name }) => name !== UNREADABLE)) {
    show("text", reply.text.slice(curtain.shown));
    return reply;
  }
  show("thinking", thinking);
  show("text", text.trimEnd().slice(curtain.shown));
  // Markup that is still there is a call that nobody could read, which the model must hear about.
  const unread = calls.length === 0 && findOpener(text, 0) !== undefined ? reply.calls : [];
  return {
    ...reply,
    text: text.trimEnd(),
    thinking: reply.thinking + thinking,
    calls: reply.stop === "interrupted" ? [] : [...calls.map(withId), ...unread],
  };
}

function isEmpty(reply: AssistantMessage): boolean {
  return reply.calls.length === 0 && reply.text.trim() === "";
}

/** Nine letters and digits, which every provider accepts. */
function withId(call: WrittenCall): ToolCall {
  return { id: crypto.randomUUID().replaceAll("-", "").slice(0, 9), ...call };
}

function giveUp(turn: Turn, calledInThinking: boolean): Verdict {
  const text = calledInThinking
    ? "The model keeps calling tools inside its thinking. Set engine.thinkingToolCalls to run such calls."
    : "The model gave an empty reply twice, so the turn has no answer.";
  turn.emit({ type: "notice", level: "error", text });
  return { end: "error" };
}
