import type { Reply } from "../reply.ts";

const TAGS = [
  ["<think>", "</think>"],
  ["<thinking>", "</thinking>"],
  ["[THINK]", "[/THINK]"],
] as const;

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
export function splitUnopenedThinking(reply: Pick<Reply, "text" | "thinking">): InlineThinking["tags"] {
  const close = /^<\/think>(\n\s*|$)/m.exec(reply.text);
  const before = reply.text.slice(0, close?.index);
  if (close === null || reply.thinking !== "" || /<think>|```/.test(before)) {
    return undefined;
  }
  reply.thinking = before;
  reply.text = reply.text.slice(close.index + close[0].length);
  return { open: "", close: close[0] };
}
