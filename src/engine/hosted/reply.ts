import {
  type AssistantMessage,
  type Message,
  type ToolCall,
  UNREADABLE,
  type Usage,
  callIdFrom,
} from "../../core/conversation.ts";
import type { StreamEvent } from "../../core/events.ts";
import { estimateTokens } from "../../core/text.ts";

const SPEED_INTERVAL_MS = 1000;

type Counts = Partial<Omit<Usage, "firstTokenMs" | "tokensPerSecond">>;

/** One reply as it streams in, whatever the wire format. */
export class Reply {
  text = "";
  thinking = "";
  readonly calls: ToolCall[] = [];
  /** Undefined until the server has said that the reply is over. */
  stop: "done" | "length" | "filtered" | undefined;
  /** What the server reported. */
  counts: Counts = {};
  readonly #emit: (event: StreamEvent) => void;
  readonly #startedAt = performance.now();
  #firstTokenAt: number | undefined;
  #sample = { at: 0, pieces: 0 };

  constructor(emit: (event: StreamEvent) => void) {
    this.#emit = emit;
  }

  /** Whether anything has been shown, after which the request cannot be quietly sent again. */
  get begun(): boolean {
    return this.#firstTokenAt !== undefined;
  }

  add(type: "text" | "thinking", text: string): void {
    if (text !== "") {
      this[type] += text;
      this.#show({ type, text });
    }
  }

  openCall(id: string, name: string): ToolCall {
    const call = { id, name, arguments: "" };
    this.calls.push(call);
    return call;
  }

  addArguments(call: ToolCall, text: string): void {
    call.arguments += text;
    this.#show({ type: "call_delta", index: this.calls.indexOf(call), name: call.name, text });
  }

  /** The server kept a call that it could not read. The model is answered as for any call that came in part. */
  endInLostCall(): void {
    this.openCall("", UNREADABLE).incomplete = true;
    this.stop = "done";
  }

  /** `promptEstimate` stands in when the server reports no usage. */
  toMessage(history: readonly Message[], promptEstimate: number): AssistantMessage {
    const stop = this.stop === "filtered" ? "done" : (this.stop ?? "interrupted");
    const calls = stop === "interrupted" ? [] : this.#finishedCalls(history);
    const usage = this.#usage(promptEstimate);
    return { type: "assistant", text: this.text, thinking: this.thinking, calls, stop, usage };
  }

  #finishedCalls(history: readonly Message[]): ToolCall[] {
    const earlier = history.flatMap((message) => (message.type === "assistant" ? message.calls : []));
    const used = new Set(earlier.map((call) => call.id));
    return this.calls.map((call, position) => {
      const id = call.id === "" || used.has(call.id) ? callIdFrom(`${used.size}:${call.id}`) : call.id;
      used.add(id);
      // Some servers close the JSON of a call that the limit cut, so arguments that parse prove nothing.
      const cut = call.incomplete || (this.stop !== "done" && position === this.calls.length - 1);
      const args = call.arguments.trim() === "" ? "{}" : call.arguments;
      return { id, name: call.name, arguments: args, ...(cut && { incomplete: true }) };
    });
  }

  #usage(promptEstimate: number): Usage {
    const now = performance.now();
    const firstTokenAt = this.#firstTokenAt ?? now;
    const written = this.thinking + this.text + this.calls.map((call) => call.name + call.arguments).join("");
    const generatedTokens = this.counts.generatedTokens || estimateTokens(written);
    return {
      promptTokens: this.counts.promptTokens || promptEstimate,
      reusedTokens: this.counts.reusedTokens ?? 0,
      generatedTokens,
      cacheWriteTokens: this.counts.cacheWriteTokens,
      firstTokenMs: firstTokenAt - this.#startedAt,
      tokensPerSecond: (generatedTokens * 1000) / Math.max(1, now - firstTokenAt),
    };
  }

  /** Servers send about a token an event, which is close enough for a live figure. */
  #show(event: StreamEvent): void {
    const now = performance.now();
    if (this.#firstTokenAt === undefined) {
      this.#firstTokenAt = now;
      this.#sample.at = now;
    }
    this.#emit(event);
    this.#sample.pieces += 1;
    if (now - this.#sample.at >= SPEED_INTERVAL_MS) {
      const tokensPerSecond = (this.#sample.pieces * 1000) / (now - this.#sample.at);
      this.#emit({ type: "speed", phase: "decode", tokensPerSecond });
      this.#sample = { at: now, pieces: 0 };
    }
  }
}
