import { type AssistantMessage, type ToolCall, UNREADABLE, callIdFrom } from "../../core/conversation.ts";
import type { Generation, GenerationRequest } from "../../core/engine.ts";
import { type AnswerShape, isWholeAnswer } from "../../core/json-schema.ts";
import type { Turn } from "../../core/turn.ts";
import { findToolSpec } from "../arguments/tool-names.ts";
import type { Feature, Verdict } from "../feature.ts";
import type { Host } from "../host.ts";
import { isGuided } from "../request.ts";
import { Cursor, type Markup, type WrittenCall, readMarkup } from "./dialects.ts";
import { findOpener } from "./openers.ts";
import { OutputFilter } from "./output-filter.ts";

type Next = (generation: Generation) => Promise<AssistantMessage>;

const NOTES = {
  empty: "Your reply was empty. Go on: call a tool, or give your answer.",
  tooLong: "You reached the length limit before answering. Think less, then call a tool or give your answer.",
  inThinking: "Your thinking is closed. A tool call inside it is not run, so make the call now, outside it.",
  announced:
    "Your reply ends as if more were to follow. If you meant to call a tool, call it now. If not, give your whole answer.",
  interrupted: "You were interrupted before you answered.",
};

/** In any language a colon promises more. Emphasis may close after it. */
const ENDS_IN_COLON = /[:：][*_]{0,3}$/;

/** Turns calls written as text into calls, and never lets a reply with nothing in it end a turn quietly. */
export function recoveryFeature(host: Host, shape: AnswerShape | undefined): Feature {
  const calledInThinking = new WeakSet<Turn>();
  const retried = new WeakSet<Turn>();
  /** The turns whose last reply could have called a tool, and those that were nudged and have not called one since. */
  const mayCall = new WeakSet<Turn>();
  const nudged = new WeakSet<Turn>();

  function nudge(reply: AssistantMessage, turn: Turn): Verdict | undefined {
    if (reply.calls.length > 0) {
      // A very small model answers the nudge with a call, and then says the same again.
      if (!isGuided(host)) {
        nudged.delete(turn);
      }
      return undefined;
    }
    const announces = reply.stop === "done" && ENDS_IN_COLON.test(reply.text.trimEnd());
    if (!announces || !mayCall.has(turn) || nudged.has(turn)) {
      return undefined;
    }
    nudged.add(turn);
    return { note: NOTES.announced };
  }

  return {
    stage: "recovery",
    async beforeTurn({ conversation }) {
      const last = conversation
        .messages()
        .findLast(({ type, text }) => type !== "note" || text === NOTES.interrupted);
      if (last?.type === "assistant" && last.stop === "interrupted" && isEmpty(last)) {
        conversation.append({ type: "note", text: NOTES.interrupted });
      }
    },
    beforeRestart: async (turn) => [retried, nudged].forEach((turns) => turns.delete(turn)),
    async aroundGenerate(generation, next, turn) {
      const nameOf = namesFor(generation.request);
      mayCall[nameOf ? "add" : "delete"](turn);
      const answerShape = turn.subagent ? turn.subagent.answerShape : shape;
      const reply = await (nameOf
        ? recoverFromText(generation, next, nameOf, answerShape)
        : next(generation));
      if (reply.stop === "length") {
        const text = "The reply was cut off by the length limit (-n, the server's own, or the window).";
        generation.emit({ type: "notice", level: "warning", text });
      }
      const mayHaveCalled = nameOf !== undefined && isEmpty(reply) && reply.stop !== "interrupted";
      const calls = mayHaveCalled ? trailingCalls(reply.thinking, nameOf) : [];
      calledInThinking.delete(turn);
      if (calls.length > 0 && host.settings["engine.thinkingToolCalls"]) {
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
        return nudge(reply, turn);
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
function namesFor({ toolChoice, callable }: GenerationRequest): NameOf | undefined {
  const mayCall = toolChoice !== "none" && callable.length > 0;
  return mayCall ? (written) => findToolSpec(written, callable)?.name : undefined;
}

async function recoverFromText(
  generation: Generation,
  next: Next,
  nameOf: NameOf,
  shape: AnswerShape | undefined,
): Promise<AssistantMessage> {
  const { emit } = generation;
  const filter = new OutputFilter((held) => isProse(held, nameOf));
  const show = (type: "text" | "thinking", text: string) => text !== "" && emit({ type, text });
  const reply = await next({
    ...generation,
    emit(event) {
      if (event.type !== "text") {
        emit(event);
        return;
      }
      show("text", filter.push(event.text));
      if (filter.holding) {
        emit({ type: "call_delta", index: 0, name: "a call", text: event.text });
      }
    },
  });
  const { calls, text, thinking } = extractCalls(reply.text, nameOf);
  // Beside calls that the engine did parse, markup is an echo of them or a quotation. An answer in JSON may look like a call.
  const isAnswer = shape !== undefined && isWholeAnswer(reply.text, shape);
  if (text === reply.text || isAnswer || reply.calls.some(({ name }) => name !== UNREADABLE)) {
    show("text", reply.text.slice(filter.shown));
    return reply;
  }
  show("thinking", thinking);
  show("text", text.trimEnd().slice(filter.shown));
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

function withId(call: WrittenCall): ToolCall {
  return { id: callIdFrom(crypto.randomUUID()), ...call };
}

function giveUp(turn: Turn, calledInThinking: boolean): Verdict {
  const text = calledInThinking
    ? "The model keeps calling tools inside its thinking. Set engine.thinkingToolCalls to run such calls."
    : "The model gave an empty reply twice, so the turn has no answer.";
  turn.emit({ type: "notice", level: "error", text });
  return { end: "error" };
}

/** The real name of the registered tool that `written` means. */
type NameOf = (written: string) => string | undefined;

interface Extracted {
  calls: WrittenCall[];
  /** The text without the markup that was understood. */
  text: string;
  thinking: string;
}

interface Span extends Markup {
  start: number;
  end: number;
}

const END_OF_THINKING = "</think>";

/** Takes the calls out of a reply's text. */
export function extractCalls(text: string, nameOf: NameOf): Extracted {
  const all = findSpans(text, nameOf);
  const trailing = new Set(trailingSpans(text, all));
  // Raw output can still hold its thinking, and a call that the model reasoned past is only a quotation.
  const thinkingEnd = all.findLastIndex((span, index) => isStillThinking(text, span, all[index + 1]));
  const spans = all.filter((span, index) => trailing.has(span) || (!span.bare && index > thinkingEnd));
  const prose = [...spans, undefined].map((span, index) => text.slice(spans[index - 1]?.end, span?.start));
  const isHarmony = spans.length > 0 && text.includes("<|message|>");
  return {
    calls: spans.flatMap((span) => span.calls),
    text: isHarmony ? prose.join("").replaceAll(/<\|(?:end|return)\|>/g, "") : prose.join(""),
    thinking: spans.map((span) => span.thinking ?? "").join(""),
  };
}

/** Whether `text` has no call that could run, whatever follows it. Bare JSON that prose follows is none. */
export function isProse(text: string, nameOf: NameOf): boolean {
  const spans = findSpans(text, nameOf);
  return spans.every((span) => span.bare) && trailingSpans(text, spans).length === 0;
}

/** The calls that `thinking` ends with. */
export function trailingCalls(thinking: string, nameOf: NameOf): WrittenCall[] {
  return trailingSpans(thinking, findSpans(thinking, nameOf)).flatMap((span) => span.calls);
}

function findSpans(text: string, nameOf: NameOf): Span[] {
  const spans: Span[] = [];
  for (let start = findOpener(text, 0); start !== undefined;) {
    const cursor = new Cursor(text, start);
    const markup = readMarkup(cursor);
    const calls = markup?.calls.map((call) => ({ ...call, name: nameOf(call.name) ?? "" }));
    if (markup !== undefined && calls?.every((call) => call.name !== "")) {
      spans.push({ ...markup, calls, start, end: cursor.position });
    }
    start = findOpener(text, Math.max(cursor.position, start + 1));
  }
  return spans;
}

function trailingSpans(text: string, spans: Span[]): Span[] {
  const lastBeforeProse = spans.findLastIndex((span, index) => {
    const after = text.slice(span.end, spans[index + 1]?.start);
    return after.replace(END_OF_THINKING, "").trim() !== "";
  });
  return spans.slice(lastBeforeProse + 1);
}

function isStillThinking(text: string, span: Span, next: Span | undefined): boolean {
  return text.slice(span.end, next?.start).includes(END_OF_THINKING);
}
