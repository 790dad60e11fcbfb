import type { AssistantMessage, Message, Prefix, TokenTrace } from "../../../core/conversation.ts";
import type { Dialect } from "./dialect.ts";
import type { Effort } from "./effort.ts";
import type { PromptTokenizer, Segment } from "./tokenizer.ts";

export interface Frame {
  /** The whole prompt. */
  tokens: number[];
  /** How many of them were replayed from traces. */
  offset: number;
  /** The effort that the prompt's opening was rendered with. */
  openingEffort: Effort;
}

interface Replay {
  /** The traced reply that new messages follow. */
  index: number;
  tokens: number[];
  openingEffort: Effort;
}

/**
 * Builds prompts that only grow.
 *
 * Templates rewrite history: they drop old thinking, print today's date, and spell a call otherwise than
 * the model did. So history is replayed from its traces, and the template is asked only for what comes
 * after the last reply. It is shown a stub of the same shape, in which that reply holds an anchor.
 */
export class Framer {
  /** Traces carry this key, and are replayed only under the same one. */
  readonly key: string;
  readonly #dialect: Dialect;
  readonly #tokenizer: PromptTokenizer;
  readonly #opening: number[];
  /** Letters and digits that no text will hold, and that pass through any template filter unchanged. */
  readonly #nonce = `x${crypto.randomUUID().replaceAll("-", "")}`;
  #shared: { key: string; openings: number[][] } | undefined;

  constructor(key: string, dialect: Dialect, tokenizer: PromptTokenizer, opening: number[]) {
    this.key = key;
    this.#dialect = dialect;
    this.#tokenizer = tokenizer;
    this.#opening = opening;
  }

  frame(prefix: Prefix, messages: readonly Message[], effort: Effort): Frame {
    const replay = this.replay(messages);
    const appended = replay && this.appendedSegments(prefix, messages, replay.index, effort);
    if (replay && appended) {
      const tokens = replay.tokens.concat(this.#tokenizer.tokenize(appended));
      return { tokens, offset: replay.tokens.length, openingEffort: replay.openingEffort };
    }
    const tokens = this.#opening.concat(
      this.#tokenizer.tokenize(this.wholeSegments(prefix, messages, effort)),
    );
    return { tokens, offset: 0, openingEffort: effort };
  }

  /** The tokens that the next prompt will start with, whatever the user says next. */
  settledTokens(prefix: Prefix, messages: readonly Message[], effort: Effort): number[] {
    const replay = this.replay(messages);
    if (replay !== undefined) {
      return replay.tokens;
    }
    const probe = (text: string) => this.frame(prefix, [...messages, { type: "user", text }], effort).tokens;
    const first = probe("a");
    return first.slice(0, commonLength(first, probe("0")));
  }

  /** Where in `tokens` the system text and tools end, and where the project's text does. */
  sharedLengths(prefix: Prefix, tokens: readonly number[], effort: Effort): number[] {
    const key = JSON.stringify([prefix, effort]);
    if (this.#shared?.key !== key) {
      const prefixes = prefix.project === "" ? [prefix] : [{ ...prefix, project: "" }, prefix];
      this.#shared = { key, openings: prefixes.map((each) => this.settledTokens(each, [], effort)) };
    }
    return this.#shared.openings
      .filter((opening) => opening.length > 0 && commonLength(opening, tokens) === opening.length)
      .map((opening) => opening.length);
  }

  /** The tokens up to the end of the last reply whose traces reach back to the prompt's start. */
  replay(messages: readonly Message[]): Replay | undefined {
    let found: (Omit<Replay, "tokens"> & { chain: TokenTrace[]; length: number }) | undefined;
    for (const [index, message] of messages.entries()) {
      const trace =
        message.type === "assistant" && message.trace?.key === this.key ? message.trace : undefined;
      if (trace?.offset === 0) {
        found = { index, chain: [], length: 0, openingEffort: trace.effort };
      }
      if (trace !== undefined && trace.offset === found?.length) {
        found.chain.push(trace);
        found.length += trace.framed.length + trace.sampled.length;
        found.index = index;
      }
    }
    const tokens = found?.chain.flatMap(({ framed, sampled }) => framed.concat(sampled));
    return found && tokens && { index: found.index, tokens, openingEffort: found.openingEffort };
  }

  wholeSegments(prefix: Prefix, messages: readonly Message[], effort: Effort): Segment[] {
    const translated = messages.map((message) => this.#dialect.translate(message));
    return this.#segments(this.#render(prefix, translated, effort));
  }

  /** What the template puts after the reply at `index`. Undefined if the template gives no way to tell. */
  appendedSegments(
    prefix: Prefix,
    messages: readonly Message[],
    index: number,
    effort: Effort,
  ): Segment[] | undefined {
    const translated = messages.map((message) => this.#dialect.translate(message));
    const reply = translated[index];
    if (reply?.type !== "assistant") {
      return undefined;
    }
    const anchor = `${this.#nonce}anchor`;
    const stub = [
      ...translated.slice(0, index).map(hollow),
      anchored(reply, anchor),
      ...translated.slice(index + 1),
    ];
    const rendered = this.#render(prefix, stub, effort);
    const marked = this.#mark(anchor);
    if (!rendered.includes(marked)) {
      return undefined;
    }
    const [closing, ...rest] = this.#segments(rendered.slice(rendered.indexOf(marked) + marked.length));
    const start = this.#closingStart(closing?.text ?? "", reply);
    return closing && start >= 0 ? [{ ...closing, text: closing.text.slice(start) }, ...rest] : undefined;
  }

  /** The model wrote everything up to its end token itself: the rest of its call, or trailing space. */
  #closingStart(closing: string, reply: AssistantMessage): number {
    const end = this.#tokenizer.findEndToken(closing);
    if (reply.calls.length > 0) {
      return end;
    }
    return end >= 0 && closing.slice(0, end).trim() === "" ? end : 0;
  }

  #render(prefix: Prefix, messages: Message[], effort: Effort): string {
    return this.#dialect.render(prefix, messages, effort, (text) => this.#mark(text));
  }

  /** Templates cut a text at tags such as `</think>`, which would part the marks, so they are shown no `<`. */
  #mark(text: string): string {
    return `${this.#nonce}b${text.replaceAll("<", `${this.#nonce}l`)}${this.#nonce}e`;
  }

  #segments(rendered: string): Segment[] {
    const [first = "", ...rest] = rendered.replaceAll(`${this.#nonce}l`, "<").split(this.#nonce);
    const others = rest.map((part): Segment => ({
      text: part.slice(1),
      from: part.startsWith("b") ? "content" : "template",
    }));
    return [{ text: first, from: "template" }, ...others];
  }
}

export function commonLength(left: ArrayLike<number>, right: ArrayLike<number>): number {
  const limit = Math.min(left.length, right.length);
  let length = 0;
  while (length < limit && left[length] === right[length]) {
    length += 1;
  }
  return length;
}

/** Keeps the role, call names and ids, which templates count and look up, and drops the bulk. */
function hollow(message: Message): Message {
  if (message.type !== "assistant") {
    return { ...message, text: "." };
  }
  const calls = message.calls.map((call) => ({ ...call, arguments: "{}" }));
  return { ...message, text: calls.length > 0 ? "" : ".", calls };
}

/** The anchor goes in the first call: a template that takes one call at a time ends the reply there. */
function anchored(reply: AssistantMessage, anchor: string): AssistantMessage {
  if (reply.calls.length === 0) {
    return { ...reply, text: anchor };
  }
  const calls = reply.calls.map((call, index) => ({
    ...call,
    arguments: JSON.stringify(index === 0 ? { anchor } : {}),
  }));
  return { ...reply, text: "", calls };
}
