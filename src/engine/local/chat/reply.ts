import {
  type AssistantMessage,
  type ToolCall,
  type ToolSpec,
  UNREADABLE,
  callIdFrom,
} from "../../../core/conversation.ts";
import type { StreamEvent } from "../../../core/events.ts";
import { orUndefined } from "../../../core/failure.ts";
import { type ParsedReply, type Syntax, WORD_TRIGGER } from "../native/chat-layer.ts";
import type { Model } from "../native/model.ts";
import type { Dialect } from "./dialect.ts";
import { readTaggedValues } from "./tagged-arguments.ts";

/** Smooth to the eye, and rare enough that showing text takes no core from a fast model. */
const LEAST_INTERVAL_MS = 100;
/** The parser rereads the whole reply each time, so it runs less often as the reply grows. */
const PARSING_SHARE = 0.01;
const LONGEST_INTERVAL_MS = 600;

/** Stands unless recovery finds a call in the text. */
const UNREADABLE_CALL: ToolCall = {
  id: "",
  name: UNREADABLE,
  arguments: "{}",
  problem: "it is not written in the form of a tool call",
};

/** Turns sampled tokens into streamed thinking, text and calls. */
export class ReplyReader {
  readonly #model: Pick<Model, "piece" | "facts">;
  readonly #dialect: Dialect;
  readonly #syntax: Syntax;
  readonly #emit: (event: StreamEvent) => void;
  readonly #callsInThinking: boolean;
  readonly #hidden: Set<number>;
  readonly #decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  readonly #shown: ParsedReply = { text: "", thinking: "", calls: [] };
  /** The length of `#raw` before each token. */
  readonly #offsets: number[] = [];
  #raw = "";
  #nextParse = 0;

  constructor(
    model: Pick<Model, "piece" | "facts">,
    dialect: Dialect,
    syntax: Syntax,
    emit: (event: StreamEvent) => void,
    callsInThinking = true,
  ) {
    const preserved = new Set(syntax.preservedTokens);
    const hidden = model.facts.specialTokens.filter(
      ({ text, userDefined }) => !userDefined && !preserved.has(text),
    );
    this.#model = model;
    this.#dialect = dialect;
    this.#syntax = syntax;
    this.#emit = emit;
    this.#callsInThinking = callsInThinking;
    this.#hidden = new Set(hidden.map(({ id }) => id));
  }

  /** Returns false once the reply has reached one of the template's stop texts. */
  add(token: number): boolean {
    this.#offsets.push(this.#raw.length);
    if (!this.#hidden.has(token)) {
      this.#raw += this.#decoder.decode(this.#model.piece(token), { stream: true });
    }
    const stop = this.#syntax.stops.find((text) => this.#raw.endsWith(text));
    if (stop !== undefined) {
      this.#raw = this.#raw.slice(0, -stop.length);
      return false;
    }
    const started = performance.now();
    if (started >= this.#nextParse) {
      this.#show(this.#tryParse(true) ?? this.#shown);
      const now = performance.now();
      const affordable = Math.max(LEAST_INTERVAL_MS, (now - started) / PARSING_SHARE);
      this.#nextParse = now + Math.min(LONGEST_INTERVAL_MS, affordable);
    }
    return true;
  }

  /** The calls of a reply that has ended. */
  calls(tools: ToolSpec[]): ToolCall[] {
    return this.#typed(this.#final("done").calls, tools);
  }

  /** The tokens of the first call's arguments. With its name left as it is, a look can never become a change. */
  argumentSpan(): [start: number, end: number] {
    const start = this.#tokensUntil(({ calls }) => Boolean(calls[0]?.arguments));
    return [start, this.#tokensUntil(({ calls }) => calls.length > 1)];
  }

  /** Forgets all but the first `count` tokens. */
  keep(count: number): void {
    this.#raw = this.#raw.slice(0, this.#offsets[count]);
    this.#offsets.length = count;
  }

  finish(stop: AssistantMessage["stop"], tools: ToolSpec[]): AssistantMessage {
    const parsed = this.#final(stop);
    const isShown = (call: ToolCall) => stop !== "interrupted" && call !== UNREADABLE_CALL;
    this.#show({ ...parsed, calls: parsed.calls.filter(isShown) });
    const calls = stop === "interrupted" ? [] : this.#typed(parsed.calls, tools).map(withId);
    const last = calls.at(-1);
    if (last !== undefined && stop === "length") {
      last.incomplete = true;
    }
    return { type: "assistant", text: parsed.text, thinking: parsed.thinking, calls, stop };
  }

  #typed(calls: ToolCall[], tools: ToolSpec[]): ToolCall[] {
    const tags = this.#syntax.argumentTags;
    return calls.map((call) => (tags ? readTaggedValues(call, tags, tools) : call));
  }

  /** The fewest tokens of which `holds` is true, by bisection. All of them if it never is. */
  #tokensUntil(holds: (parsed: ParsedReply) => boolean): number {
    let [low, high] = [0, this.#offsets.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      const parsed = this.#tryParse(true, this.#raw.slice(0, this.#offsets[middle]));
      [low, high] = parsed && holds(parsed) ? [low, middle] : [middle + 1, high];
    }
    return low;
  }

  /** What the parser cannot read is handed on as text, for the agent's more forgiving recovery. */
  #final(stop: AssistantMessage["stop"]): ParsedReply {
    const parsed = this.#tryParse(stop !== "done");
    if (parsed !== undefined && (stop !== "done" || this.#isFaithful(parsed))) {
      return parsed;
    }
    const thinking = (parsed ?? this.#tryParse(true, this.#throughThinking()))?.thinking ?? "";
    const text = this.#afterThinking(thinking);
    return { text, thinking, calls: stop === "done" && this.#beginsCall(text) ? [UNREADABLE_CALL] : [] };
  }

  /** gpt-oss has no one word that opens a call, but its answers come out of the parser with no marker left. */
  #beginsCall(text: string): boolean {
    const { triggers, preservedTokens } = this.#syntax;
    const words = triggers.filter(({ type }) => type === WORD_TRIGGER).map(({ value }) => value);
    const markers = words.length > 0 || triggers.length === 0 ? words : preservedTokens;
    return markers.some(
      (marker) => text.includes(marker) && !endsInsideCode(text.slice(0, text.indexOf(marker))),
    );
  }

  /** The parser takes an example in a code fence for a call, and drops a call that it cannot read. */
  #isFaithful({ text, thinking, calls }: ParsedReply): boolean {
    if (calls.length > 0) {
      return !endsInsideCode(text);
    }
    const rest = this.#afterThinking(thinking);
    return !this.#syntax.triggers.some(({ value }) => rest.includes(value) && !text.includes(value));
  }

  #afterThinking(thinking: string): string {
    const start = thinking === "" ? -1 : this.#raw.indexOf(thinking);
    const rest = start < 0 ? this.#raw : this.#raw.slice(start + thinking.length).trimStart();
    const end = this.#syntax.thinkingEnds.find((tag) => rest.startsWith(tag)) ?? "";
    return rest.slice(end.length).trimStart();
  }

  #throughThinking(): string {
    const end = this.#syntax.thinkingEnds.find((tag) => this.#raw.includes(tag));
    return end === undefined ? this.#raw : this.#raw.slice(0, this.#raw.indexOf(end) + end.length);
  }

  #tryParse(partial: boolean, text = this.#raw): ParsedReply | undefined {
    const parsed = orUndefined(() => this.#dialect.parse(text, partial, this.#syntax));
    return parsed && !this.#callsInThinking ? this.#withoutCallsInThinking(parsed, text) : parsed;
  }

  /** Some parsers, such as Qwen3.5's, let a call close the thinking. */
  #withoutCallsInThinking(parsed: ParsedReply, text: string): ParsedReply {
    const [end = ""] = this.#syntax.thinkingEnds;
    if (parsed.calls.length === 0 || parsed.thinking === "" || text.includes(end)) {
      return parsed;
    }
    return { text: "", thinking: text.slice(Math.max(0, text.indexOf(parsed.thinking))), calls: [] };
  }

  #show(parsed: ParsedReply): void {
    const shown = this.#shown;
    for (const type of ["thinking", "text"] as const) {
      const text = growth(shown[type], parsed[type]);
      if (text !== "") {
        shown[type] += text;
        this.#emit({ type, text });
      }
    }
    for (const [index, call] of parsed.calls.entries()) {
      const text = growth(shown.calls[index]?.arguments ?? "", call.arguments);
      if (text !== "") {
        shown.calls[index] = { ...call };
        this.#emit({ type: "call_delta", index, name: call.name, text });
      }
    }
  }
}

function growth(before: string, after: string): string {
  return after.startsWith(before) ? after.slice(before.length) : "";
}

/** A call inside a code fence or inline code is an example, not a request. */
function endsInsideCode(text: string): boolean {
  const isOdd = (marks: RegExp, within: string) => (within.match(marks) ?? []).length % 2 === 1;
  const lastLine = text.slice(text.lastIndexOf("\n") + 1);
  return isOdd(/^ {0,3}(```|~~~)/gm, text) || isOdd(/(?<!`)`(?!`)/g, lastLine);
}

function withId(call: ToolCall): ToolCall {
  return { ...call, id: call.id || callIdFrom(crypto.randomUUID()) };
}
