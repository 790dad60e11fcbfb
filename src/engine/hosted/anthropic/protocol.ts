import { BaseAnthropic } from "@anthropic-ai/sdk/client";
import type { ToolCall } from "../../../core/conversation.ts";
import type { JsonObject } from "../../../core/json.ts";
import { countOf, objectOf, objectsOf, textOf } from "../fields.ts";
import type { Exchange, Protocol, ReplyReader } from "../protocol.ts";
import type { Reply } from "../reply.ts";
import { ServerError } from "../server-error.ts";
import { type Server, unwrap } from "../server.ts";
import { signaturesIn, toBody } from "./request.ts";

const ROUTE = "/messages";

type Block =
  | { type: "text"; length: number }
  | { type: "thinking"; thinking: string; signature: string }
  | { type: "redacted_thinking"; data: string }
  | { type: "tool_use"; call: ToolCall };

export function createProtocol(server: Server): Protocol {
  /** A signature holds only while all that came before it is unchanged, so a compaction voids some. */
  const voided = new Set<string>();
  const encode = (exchange: Exchange) => toBody(exchange, voided);
  let client: BaseAnthropic | undefined;
  const post = (exchange: Exchange, signal: AbortSignal) => {
    client ??= new BaseAnthropic({
      ...server.clientOptions(),
      streamIdleTimeout: null,
      openTelemetry: false,
    });
    // `messages.create` would write its warnings to the terminal, in the middle of ours.
    return client
      .post(ROUTE, { body: encode(exchange), stream: true, signal })
      .asResponse()
      .catch(unwrap);
  };
  return {
    route: () => ROUTE,
    encode,
    send: (exchange, signal) =>
      post(exchange, signal).catch((error: unknown) => {
        const rejected =
          error instanceof ServerError && /signature|thinking.* cannot be modified/i.test(error.message);
        const signatures = rejected ? signaturesIn(encode(exchange).messages) : [];
        if (signatures.length === 0) {
          throw error;
        }
        for (const signature of signatures) {
          voided.add(signature);
        }
        return post(exchange, signal);
      }),
    read: (reply) => new BlockReader(reply),
  };
}

const stops: Record<string, Reply["stop"]> = {
  max_tokens: "length",
  model_context_window_exceeded: "length",
  refusal: "filtered",
};

/** Reads the events of a Messages stream. Event and block types that it does not know are skipped, as the API asks. */
class BlockReader implements ReplyReader {
  readonly #reply: Reply;
  readonly #blocks: Block[] = [];
  readonly #byIndex = new Map<unknown, Block | undefined>();
  readonly #usage: Record<string, number | undefined> = {};

  constructor(reply: Reply) {
    this.#reply = reply;
  }

  take(event: JsonObject): void {
    if (event.type === "message_start") {
      this.#takeUsage(objectOf(event.message).usage);
    } else if (event.type === "content_block_start") {
      this.#byIndex.set(event.index, this.#start(objectOf(event.content_block)));
    } else if (event.type === "content_block_delta") {
      this.#extend(this.#byIndex.get(event.index), objectOf(event.delta));
    } else if (event.type === "message_delta" || event.type === "message") {
      for (const block of objectsOf(event.content)) {
        this.#start(block);
      }
      const reason = textOf(objectOf(event.delta ?? event).stop_reason);
      this.#reply.stop = reason === "" ? this.#reply.stop : (stops[reason] ?? "done");
      this.#takeUsage(event.usage);
    }
  }

  /** Thinking that was cut short has no signature, and the API would refuse it. */
  finish(): JsonObject {
    const whole = this.#reply.stop === "done";
    const kept = this.#blocks.filter((block) => block.type !== "thinking" || block.signature !== "" || whole);
    return { blocks: kept.map((block) => (block.type === "tool_use" ? { type: block.type } : block)) };
  }

  #start(given: JsonObject): Block | undefined {
    const block = this.#emptyBlock(given);
    if (block !== undefined) {
      this.#blocks.push(block);
      const input = objectOf(given.input);
      this.#extend(block, {
        ...given,
        partial_json: Object.keys(input).length > 0 ? JSON.stringify(input) : "",
      });
    }
    return block;
  }

  #emptyBlock(given: JsonObject): Block | undefined {
    switch (given.type) {
      case "text":
        return { type: "text", length: 0 };
      case "thinking":
        return { type: "thinking", thinking: "", signature: "" };
      case "redacted_thinking":
        return { type: "redacted_thinking", data: textOf(given.data) };
      case "tool_use":
        return { type: "tool_use", call: this.#reply.openCall(textOf(given.id), textOf(given.name)) };
      default:
        return undefined;
    }
  }

  #extend(block: Block | undefined, delta: JsonObject): void {
    this.#reply.add("text", textOf(delta.text));
    if (block?.type === "text") {
      block.length += textOf(delta.text).length;
    } else if (block?.type === "thinking") {
      block.thinking += textOf(delta.thinking);
      block.signature += textOf(delta.signature);
      this.#reply.add("thinking", textOf(delta.thinking));
    } else if (block?.type === "tool_use") {
      this.#reply.addArguments(block.call, textOf(delta.partial_json));
    }
  }

  /** The counts are cumulative, a later event may leave some out, and `input_tokens` excludes the cache. */
  #takeUsage(given: unknown): void {
    const usage = this.#usage;
    for (const [name, value] of Object.entries(objectOf(given))) {
      usage[name] = countOf(value) || usage[name];
    }
    const {
      input_tokens: fresh = 0,
      cache_read_input_tokens: read = 0,
      cache_creation_input_tokens: written = 0,
    } = usage;
    this.#reply.counts = {
      promptTokens: fresh + read + written,
      reusedTokens: read,
      cacheWriteTokens: written,
      generatedTokens: usage.output_tokens,
    };
  }
}
