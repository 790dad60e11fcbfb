import type { ToolCall } from "../../../core/conversation.ts";
import { type JsonObject, isJsonObject, parseJsonObject } from "../../../core/json.ts";
import { countOf, firstPositive, objectOf, objectsOf, textOf } from "../fields.ts";
import type { ReplyReader } from "../protocol.ts";
import type { Reply } from "../reply.ts";

const REASONING_FIELDS = ["reasoning_content", "reasoning", "reasoning_text"];

/** How vLLM, SGLang and DeepSeek say that they gave up on a request, which is no ending. */
const GIVING_UP = ["abort", "error", "insufficient_system_resource"];

const TAGS = [
  ["<think>", "</think>"],
  ["<thinking>", "</thinking>"],
  ["[THINK]", "[/THINK]"],
] as const;

const stops: Record<string, Reply["stop"]> = {
  length: "length",
  model_length: "length",
  model_context_window_exceeded: "length",
  content_filter: "filtered",
};

/** Reads chat completion chunks, in every shape that compatible servers give them. */
export class ChunkReader implements ReplyReader {
  readonly #reply: Reply;
  readonly #inline: InlineThinking;
  readonly #fields = new Set<string>();
  /** OpenRouter's signed or encrypted reasoning. */
  readonly #details: JsonObject[] = [];
  /** Gemini's thought signatures, by the position of their call. */
  readonly #callExtras: Record<number, unknown> = {};
  readonly #byIndex = new Map<unknown, ToolCall>();

  constructor(reply: Reply) {
    this.#reply = reply;
    this.#inline = new InlineThinking(reply);
  }

  take(chunk: JsonObject): void {
    const [choice = {}] = objectsOf(chunk.choices);
    const delta = objectOf(choice.delta ?? choice.message);
    this.#takeReasoning(delta);
    this.#takeContent(delta.content);
    this.#reply.add("text", textOf(delta.refusal));
    for (const [position, piece] of objectsOf(delta.tool_calls).entries()) {
      this.#takeCall(piece, piece.index ?? position);
    }
    const reason = textOf(choice.finish_reason);
    if (reason !== "" && !GIVING_UP.includes(reason)) {
      this.#reply.stop = stops[reason] ?? "done";
    }
    this.#takeUsage(chunk);
  }

  finish(): JsonObject {
    this.#inline.finish();
    const tags = this.#inline.tags ?? splitUnopenedThinking(this.#reply);
    return {
      tags,
      fields: this.#fields.size > 0 && tags === undefined ? [...this.#fields] : undefined,
      details: this.#details.length > 0 ? this.#details : undefined,
      callExtras: Object.keys(this.#callExtras).length > 0 ? this.#callExtras : undefined,
    };
  }

  /** A server that is renaming the field sends the same text in both. */
  #takeReasoning(delta: JsonObject): void {
    const names = REASONING_FIELDS.filter((name) => textOf(delta[name]) !== "");
    for (const name of names) {
      this.#fields.add(name);
    }
    this.#reply.add("thinking", textOf(delta[names[0] ?? ""]));
    for (const detail of objectsOf(delta.reasoning_details)) {
      const last = this.#details.at(-1);
      const key = ["text", "summary"].find((name) => detail.type === `reasoning.${name}`);
      if (
        key !== undefined &&
        last !== undefined &&
        last.type === detail.type &&
        last.index === detail.index
      ) {
        const signature = detail.signature || last.signature;
        Object.assign(last, detail, { [key]: textOf(last[key]) + textOf(detail[key]), signature });
      } else {
        this.#details.push(detail);
      }
    }
  }

  /** Mistral sends a list of parts where others send text. */
  #takeContent(content: unknown): void {
    this.#inline.take(textOf(content));
    for (const part of objectsOf(content)) {
      this.#inline.take(textOf(part.text));
      for (const thought of objectsOf(part.thinking)) {
        this.#reply.add("thinking", textOf(thought.text));
      }
    }
  }

  #takeCall(piece: JsonObject, index: unknown): void {
    const { name: givenName, arguments: args } = objectOf(piece.function);
    const [id, name] = [textOf(piece.id), textOf(givenName)];
    const text = isJsonObject(args) ? JSON.stringify(args) : textOf(args);
    if (id + name + text === "") {
      return;
    }
    const call = this.#continuedCall(index, { id, name, arguments: text }) ?? this.#reply.openCall(id, name);
    this.#byIndex.set(index, call);
    call.id ||= id;
    call.name ||= name;
    if (isJsonObject(piece.extra_content)) {
      this.#callExtras[this.#reply.calls.indexOf(call)] = piece.extra_content;
    }
    this.#reply.addArguments(call, text);
  }

  /** The index alone does not tell: some servers give every call index 0, or one id, or a new id each piece. */
  #continuedCall(index: unknown, piece: ToolCall): ToolCall | undefined {
    const atIndex = this.#byIndex.get(index);
    const sameId = this.#reply.calls.findLast(({ id }) => id !== "" && id === piece.id);
    if (piece.name === "") {
      return atIndex?.id === piece.id ? atIndex : (sameId ?? atIndex);
    }
    if (atIndex === undefined || atIndex.name === "") {
      return atIndex;
    }
    const otherId = piece.id !== "" && atIndex.id !== "" && piece.id !== atIndex.id;
    const startsOver =
      (piece.arguments !== "" || piece.id === "") && parseJsonObject(atIndex.arguments) !== undefined;
    return otherId || piece.name !== atIndex.name || startsOver ? undefined : atIndex;
  }

  #takeUsage(chunk: JsonObject): void {
    const usage = chunk.usage ?? objectOf(chunk.x_groq).usage;
    if (!isJsonObject(usage)) {
      return;
    }
    const details = objectOf(usage.prompt_tokens_details);
    this.#reply.counts = {
      promptTokens: countOf(usage.prompt_tokens),
      generatedTokens: countOf(usage.completion_tokens),
      reusedTokens: firstPositive(
        details.cached_tokens,
        usage.prompt_cache_hit_tokens,
        objectOf(chunk.timings).cache_n,
      ),
      cacheWriteTokens: firstPositive(details.cache_write_tokens, usage.cache_creation_input_tokens),
    };
  }
}

/**
 * Splits the thinking out of content that opens with a think tag, as servers with no reasoning parser send it.
 * A tag anywhere else is text: the model may be writing about one.
 */
export class InlineThinking {
  /** With the white space around them, so that the content can be put together again exactly. */
  tags: { open: string; close: string } | undefined;
  readonly #reply: Pick<Reply, "add">;
  #phase: "opening" | "thinking" | "closing" | "text" = "opening";
  #closer = "";
  #held = "";

  constructor(reply: Pick<Reply, "add">) {
    this.#reply = reply;
  }

  take(content: string): void {
    this.#held += content;
    if (this.#phase === "opening") {
      this.#open();
    }
    if (this.#phase === "thinking") {
      this.#think();
    }
    if (this.#phase === "closing") {
      this.#close();
    }
    if (this.#phase === "text") {
      this.#reply.add("text", this.#cut(this.#held.length));
    }
  }

  finish(): void {
    this.#reply.add(this.#phase === "thinking" ? "thinking" : "text", this.#cut(this.#held.length));
  }

  #open(): void {
    const start = this.#held.trimStart();
    const pair = TAGS.find(([open]) => start.startsWith(open));
    if (pair !== undefined) {
      this.#closer = pair[1];
      this.tags = { open: this.#cut(this.#held.length - start.length + pair[0].length), close: pair[1] };
      this.#phase = "thinking";
    } else if (!TAGS.some(([open]) => open.startsWith(start))) {
      this.#phase = "text";
    }
  }

  #think(): void {
    const end = this.#held.indexOf(this.#closer);
    if (end >= 0) {
      this.#reply.add("thinking", this.#cut(end));
      this.#cut(this.#closer.length);
      this.#phase = "closing";
      return;
    }
    const last = this.#held.lastIndexOf(this.#closer.charAt(0));
    const mayClose = last >= 0 && this.#closer.startsWith(this.#held.slice(last));
    this.#reply.add("thinking", this.#cut(mayClose ? last : this.#held.length));
  }

  #close(): void {
    const space = this.#cut(this.#held.length - this.#held.trimStart().length);
    this.tags &&= { ...this.tags, close: this.tags.close + space };
    this.#phase = this.#held === "" ? "closing" : "text";
  }

  #cut(length: number): string {
    const head = this.#held.slice(0, length);
    this.#held = this.#held.slice(length);
    return head;
  }
}

/**
 * Where the template itself writes the opening tag, only the closing one shows that the text so far was thinking.
 * It has been shown as text by then, but stays out of the answer.
 */
function splitUnopenedThinking(reply: Pick<Reply, "text" | "thinking">): InlineThinking["tags"] {
  const close = /^<\/think>(\n\s*|$)/m.exec(reply.text);
  const before = reply.text.slice(0, close?.index);
  if (close === null || reply.thinking !== "" || /<think>|```/.test(before)) {
    return undefined;
  }
  reply.thinking = before;
  reply.text = reply.text.slice(close.index + close[0].length);
  return { open: "", close: close[0] };
}
