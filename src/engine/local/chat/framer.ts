import type { AssistantMessage, Message, Prefix } from "../../../core/conversation.ts";
import { steadyPart } from "../../../core/engine.ts";
import { orUndefined } from "../../../core/failure.ts";
import { asPrompted, pastLength } from "../../../core/reasoning.ts";
import type { Dialect } from "./dialect.ts";
import { type Outline, anchored, hollow, shortened, trialOutline } from "./outline.ts";
import type { Effort } from "./sampling.ts";
import type { PromptTokenizer, Segment } from "./tokenizer.ts";

export interface Frame {
  /** The whole prompt. */
  tokens: number[];
  /** How many of them were replayed from traces. */
  offset: number;
  /** The effort that the prompt's opening was rendered with. */
  openingEffort: Effort;
  /** How many there were to replay, if reasoning was dropped by going back to `offset`. */
  cutFrom?: number;
}

/**
 * Builds prompts that only grow.
 *
 * Templates rewrite history: they drop old thinking, print today's date, and spell a call otherwise than
 * the model did. So history is replayed from its traces, and the template is asked only for what comes
 * after the last reply. It is shown an outline of the history, in which that reply holds an anchor.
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
  #countsHistory: boolean | undefined;

  constructor(key: string, dialect: Dialect, tokenizer: PromptTokenizer, opening: number[]) {
    this.key = key;
    this.#dialect = dialect;
    this.#tokenizer = tokenizer;
    this.#opening = opening;
  }

  frame(prefix: Prefix, messages: readonly Message[], effort: Effort, keepReasoning = true): Frame {
    const replay = this.replay(messages);
    const stale = keepReasoning ? undefined : firstStale(replay, messages);
    const shown = asPrompted(messages, keepReasoning);
    const continued =
      replay &&
      (stale
        ? this.#rewritten(prefix, shown, effort, replay, stale)
        : this.#appended(prefix, shown, effort, replay));
    if (continued) {
      return continued;
    }
    const tokens = this.#opening.concat(this.#tokenizer.tokenize(this.wholeSegments(prefix, shown, effort)));
    return { tokens, offset: 0, openingEffort: effort };
  }

  /** The tokens that the next prompt will start with, whatever the user says next. */
  settledTokens(
    prefix: Prefix,
    messages: readonly Message[],
    effort: Effort,
    keepReasoning = true,
  ): number[] {
    const replay = this.replay(messages);
    if (replay !== undefined && (keepReasoning || !firstStale(replay, followed(messages, "a")))) {
      return replay.tokens;
    }
    return this.draftTokens(prefix, messages, "", effort, keepReasoning);
  }

  /** The tokens that it will start with if the user's message goes on from `draft`. */
  draftTokens(
    prefix: Prefix,
    messages: readonly Message[],
    draft: string,
    effort: Effort,
    keepReasoning: boolean,
  ): number[] {
    const probe = (text: string) =>
      this.frame(prefix, followed(messages, text), effort, keepReasoning).tokens;
    const steady = steadyPart(draft);
    const [first, second] = steady.trim() === "" ? [probe("a"), probe("0")] : [probe(draft), probe(steady)];
    return first.slice(0, commonLength(first, second));
  }

  /**
   * The lengths that dropping reasoning comes back to: just before the present turn's first reply, and,
   * for a rollback, the end of a turn that `frame` has written anew.
   */
  rewriteMarks(prefix: Prefix, messages: readonly Message[], effort: Effort, frame: Frame): number[] {
    const past = pastLength(messages);
    const coming = { index: messages.length, start: frame.tokens.length, effort };
    const first = this.replay(messages)?.links.find(({ index }) => index >= past) ?? coming;
    const header = this.#tokensAfter(prefix, messages.slice(0, first.index), first.index - 1, first.effort);
    const rewritten = frame.cutFrom && this.settledTokens(prefix, messages.slice(0, past), effort, false);
    return [...(rewritten ? [rewritten.length] : []), first.start - (header?.length ?? 1)];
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

  replay(messages: readonly Message[]): Replay | undefined {
    return replayTraces(messages, this.key);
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
    const reply = messages[index] && this.#dialect.translate(messages[index]);
    if (reply?.type !== "assistant") {
      return undefined;
    }
    const [closing, ...rest] = this.#segmentsAfter(prefix, messages, index, effort) ?? [];
    const start = this.#closingStart(closing?.text ?? "", reply);
    return closing && start >= 0 ? [{ ...closing, text: closing.text.slice(start) }, ...rest] : undefined;
  }

  #appended(prefix: Prefix, messages: readonly Message[], effort: Effort, replay: Replay): Frame | undefined {
    const { tokens, openingEffort, index } = replay;
    const appended = this.appendedSegments(prefix, messages, index, effort);
    return (
      appended && {
        tokens: tokens.concat(this.#tokenizer.tokenize(appended)),
        offset: tokens.length,
        openingEffort,
      }
    );
  }

  /**
   * Keeps the prompt that `stale` answered, and has the template write the rest as it writes any history:
   * without reasoning. That prompt may end by opening the thinking, which has to go too.
   */
  #rewritten(
    prefix: Prefix,
    messages: readonly Message[],
    effort: Effort,
    replay: Replay,
    stale: Link,
  ): Frame | undefined {
    const { tokens, openingEffort } = replay;
    const asked = this.#tokensAfter(prefix, messages.slice(0, stale.index), stale.index - 1, stale.effort);
    const wanted = this.#tokensAfter(prefix, messages, stale.index - 1, effort);
    if (asked === undefined || wanted === undefined) {
      return undefined;
    }
    const common = commonLength(asked, wanted);
    const offset = stale.start - (asked.length - common);
    if (offset <= 0 || !Bun.deepEquals(tokens.slice(offset, stale.start), asked.slice(common))) {
      return undefined;
    }
    const rewritten = tokens.slice(0, offset).concat(wanted.slice(common));
    return { tokens: rewritten, offset, openingEffort, cutFrom: tokens.length };
  }

  #tokensAfter(prefix: Prefix, messages: readonly Message[], index: number, effort: Effort) {
    const segments = this.#segmentsAfter(prefix, messages, index, effort);
    return segments && this.#tokenizer.tokenize(segments);
  }

  /** What the template puts after the text of the message at `index`. */
  #segmentsAfter(prefix: Prefix, messages: readonly Message[], index: number, effort: Effort) {
    const whole = { messages, index };
    const short = shortened(whole);
    const needsWhole = short.index < index && (this.#countsHistory ??= this.#shorteningShows());
    return this.#afterAnchor(prefix, needsWhole ? whole : short, effort);
  }

  /** Some templates, such as Kimi K2's and Cohere's, number each call by those before it. */
  #shorteningShows(): boolean {
    const tools = [{ name: "trial", description: ".", parameters: { type: "object", properties: {} } }];
    const [whole, short] = [trialOutline(), shortened(trialOutline())].map((outline) =>
      orUndefined(() => this.#afterAnchor({ system: ".", tools, project: "" }, outline, null)),
    );
    return whole === undefined || !Bun.deepEquals(whole, short);
  }

  #afterAnchor(prefix: Prefix, { messages, index }: Outline, effort: Effort) {
    const anchor = `${this.#nonce}anchor`;
    const stub = messages
      .map((message) => this.#dialect.translate(message))
      .map((message, position) => (position < index ? hollow(message) : message))
      .map((message, position) => (position === index ? anchored(message, anchor) : message));
    const rendered = this.#render(prefix, stub, effort);
    const ending = `${anchor}${this.#nonce}e`;
    const start = rendered.indexOf(ending);
    return start < 0 ? undefined : this.#segments(rendered.slice(start + ending.length));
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

function followed(messages: readonly Message[], text: string): Message[] {
  return [...messages, { type: "user", text }];
}

export function commonLength(left: ArrayLike<number>, right: ArrayLike<number>): number {
  const limit = Math.min(left.length, right.length);
  let length = 0;
  while (length < limit && left[length] === right[length]) {
    length += 1;
  }
  return length;
}

/** The first reply of a finished turn whose reasoning is still among the tokens. */
function firstStale(replay: Replay | undefined, messages: readonly Message[]): Link | undefined {
  const past = pastLength(messages);
  return replay?.links.find(({ index, reasoned }) => reasoned && index < past);
}

/** A reply that stands in the replayed tokens just as it was sampled. */
interface Link {
  /** Its place among the messages. */
  index: number;
  /** The length of the prompt that it answered. */
  start: number;
  effort: Effort;
  reasoned: boolean;
}

interface Replay {
  /** The traced reply that new messages follow. */
  index: number;
  tokens: number[];
  openingEffort: Effort;
  links: Link[];
}

/** The tokens up to the end of the last reply whose traces, under `key`, reach back to the prompt's start. */
export function replayTraces(messages: readonly Message[], key: string): Replay | undefined {
  let replay: Replay | undefined;
  for (const [index, message] of messages.entries()) {
    if (message.type === "assistant" && message.trace?.key === key) {
      replay = extend(replay, message, index);
    }
  }
  return replay;
}

function extend(before: Replay | undefined, { trace, thinking }: AssistantMessage, index: number) {
  const replay = trace?.offset === 0 ? { index, tokens: [], openingEffort: trace.effort, links: [] } : before;
  if (trace === undefined || replay?.tokens.length !== (trace.cutFrom ?? trace.offset)) {
    return before;
  }
  const { tokens, links }: Replay = replay;
  const { offset, framed, sampled, effort, cutFrom } = trace;
  tokens.length = offset;
  for (const token of framed.concat(sampled)) {
    tokens.push(token);
  }
  const standing = cutFrom === undefined ? links : links.filter(({ start }) => start < offset);
  standing.push({ index, start: offset + framed.length, effort, reasoned: thinking.trim() !== "" });
  return { ...replay, index, links: standing };
}
