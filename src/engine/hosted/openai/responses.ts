// OpenAI's Responses API. Nothing is stored there: reasoning comes encrypted, is logged, and is sent back.
import type {
  ResponseCreateParamsStreaming as Body,
  ResponseInputItem as Item,
} from "openai/resources/responses/responses";
import type { Image, ToolCall } from "../../../core/conversation.ts";
import { withoutEmptySchemas } from "../../../core/json-schema.ts";
import type { JsonObject } from "../../../core/json.ts";
import { effortName, offeredTools, replyLimit, safeSchema, samplingFor, thinkingLevel } from "../choices.ts";
import { countOf, firstPositive, objectOf, objectsOf, textOf } from "../fields.ts";
import type { Exchange, ReplyReader } from "../protocol.ts";
import type { Reply } from "../reply.ts";
import { type AssistantTurn, NO_REPLY, dataUrl, textPieces, toTurns } from "../turns.ts";

/** The API refuses a lower limit. */
const LEAST_REPLY_LIMIT = 16;

/** The API has no top-k, min-p, presence penalty or seed. `voided` holds the ids of reasoning that it has refused. */
export function toResponsesBody(exchange: Exchange, voided: ReadonlySet<string>): Body {
  const { request, model, quirks } = exchange;
  const { temperature, topP } = samplingFor(exchange);
  const { tools, choice } = offeredTools(exchange);
  const level = quirks.has("noEffort") ? undefined : thinkingLevel(exchange);
  const limit = replyLimit(exchange);
  const schema = safeSchema(exchange);
  return {
    model: model.name,
    instructions: request.prefix.system.toWellFormed() || undefined,
    input: toInput(exchange, voided),
    ...(tools.length > 0 && {
      // Left to itself the API makes a schema strict, and with that every optional argument required.
      tools: tools.map((spec) => ({
        ...spec,
        type: "function",
        parameters: withoutEmptySchemas(spec.parameters),
        strict: false,
      })),
      tool_choice: typeof choice === "string" ? choice : { type: "function", name: choice.name },
    }),
    stream: true,
    store: false,
    include: ["reasoning.encrypted_content"],
    max_output_tokens: limit && Math.max(limit, LEAST_REPLY_LIMIT),
    temperature,
    top_p: topP,
    reasoning: {
      effort: level && effortName(exchange, level),
      summary: level === "off" || quirks.has("noSummary") ? undefined : "auto",
    },
    text: schema && {
      format: { type: "json_schema", name: "answer", schema: withoutEmptySchemas(schema), strict: false },
    },
  };
}

export function reasoningIds({ input }: Body): string[] {
  return objectsOf(input).flatMap((item) => (item.type === "reasoning" ? [textOf(item.id)] : []));
}

function toInput(exchange: Exchange, voided: ReadonlySet<string>): Item[] {
  return toTurns(exchange).flatMap((turn): Item[] => {
    if (turn.role === "assistant") {
      return (turn.dropsReasoning ? undefined : originalItems(turn, voided)) ?? plainItems(turn);
    }
    if (turn.role === "user") {
      return [{ type: "message", role: "user", content: contentOf(turn) }];
    }
    return turn.results.map((result) => ({
      type: "function_call_output",
      call_id: result.callId,
      output: contentOf(result),
    }));
  });
}

function contentOf({ text, images = [] }: { text: string; images?: Image[] }) {
  const pictures = images.map(
    (image) => ({ type: "input_image", image_url: dataUrl(image), detail: "auto" }) as const,
  );
  const words = text === "" ? [] : [{ type: "input_text", text } as const];
  return pictures.length === 0 ? text : [...pictures, ...words];
}

/**
 * The reply's items as they came, with their ids. The API ties each piece of reasoning to the item after it,
 * so a reply that was cut short or mended has none to give.
 */
function originalItems(
  { text, calls, wire }: AssistantTurn,
  voided: ReadonlySet<string>,
): Item[] | undefined {
  const layout = objectsOf(wire.items);
  const ofType = (type: string) => layout.filter((item) => item.type === type);
  const reasoning = ofType("reasoning");
  const written = ofType("message").reduce((sum, { length }) => sum + (countOf(length) ?? 0), 0);
  const isWhole =
    reasoning.length > 0 &&
    reasoning.every((item) => item.encrypted_content && !voided.has(textOf(item.id))) &&
    layout.at(-1)?.type !== "reasoning" &&
    ofType("function_call").length === calls.length &&
    written === text.length;
  if (!isWhole) {
    return undefined;
  }
  const pieces = textPieces(text, ofType("message"));
  const uses = calls.map(callItem);
  return layout.map(({ length: _length, ...item }) => {
    if (item.type === "message") {
      const content = [{ type: "output_text", text: pieces.shift(), annotations: [] }];
      return { ...item, role: "assistant", status: "completed", content };
    }
    return item.type === "function_call" ? { ...item, ...uses.shift() } : item;
  }) as unknown as Item[];
}

/** With no ids, which would make the API ask for the reasoning that went with them. */
function plainItems({ text, calls, wire }: AssistantTurn): Item[] {
  const stored = objectsOf(wire.items).filter((item) => item.type === "message");
  const layout = stored.length > 0 ? stored : [{}];
  const messages = textPieces(text, layout).flatMap((content, position): Item[] => {
    const phase = (["commentary", "final_answer"] as const).find((each) => each === layout[position]?.phase);
    return content.trim() === "" ? [] : [{ type: "message", role: "assistant", content, phase }];
  });
  const items = [...messages, ...calls.map(callItem)];
  return items.length > 0 ? items : [{ type: "message", role: "assistant", content: NO_REPLY }];
}

function callItem({ id, name, arguments: args }: ToolCall) {
  return { type: "function_call", call_id: id, name, arguments: args } as const;
}

/** One output item, and what has been shown of it. */
interface Slot {
  item: JsonObject;
  streamed: string;
  call?: ToolCall;
}

const DELTAS: Record<string, string> = {
  "response.output_text.delta": "message",
  "response.refusal.delta": "message",
  "response.reasoning_summary_text.delta": "reasoning",
  "response.reasoning_text.delta": "reasoning",
  "response.function_call_arguments.delta": "function_call",
};

/** Reads the events of a response. Those that it does not know are skipped. */
export class ItemReader implements ReplyReader {
  readonly #reply: Reply;
  readonly #slots = new Map<unknown, Slot>();

  constructor(reply: Reply) {
    this.#reply = reply;
  }

  take(event: JsonObject): void {
    const { type } = event;
    // llama-server gives no index.
    const index = event.output_index ?? event.item_id ?? objectOf(event.item).id;
    const itemType = DELTAS[textOf(type)];
    if (itemType !== undefined) {
      this.#extend(this.#slot(index, { type: itemType }), textOf(event.delta));
    } else if (type === "response.output_item.added") {
      // The encrypted reasoning in this event may be incomplete.
      this.#slot(index, { ...objectOf(event.item), encrypted_content: undefined });
    } else if (type === "response.reasoning_summary_part.added" && this.#reply.thinking !== "") {
      this.#reply.add("thinking", "\n\n");
    } else if (type === "response.output_item.done") {
      this.#complete(index, objectOf(event.item));
    } else if (type === "response.completed" || type === "response.incomplete") {
      this.#end(objectOf(event.response));
    } else if (event.object === "response") {
      objectsOf(event.output).forEach((item, position) => this.#complete(position, item));
      this.#end(event);
    }
  }

  finish(): JsonObject {
    const items = [...this.#slots.values()].flatMap(({ item, streamed }): JsonObject[] => {
      const { type, id, phase, summary, encrypted_content } = item;
      if (type === "reasoning") {
        return [{ type, id, summary: objectsOf(summary), encrypted_content }];
      }
      if (type === "message") {
        return [{ type, id, phase: phase ?? undefined, length: streamed.length }];
      }
      return type === "function_call" ? [{ type, id }] : [];
    });
    return { items };
  }

  #slot(index: unknown, item: JsonObject): Slot {
    return this.#slots.getOrInsertComputed(index, () => {
      const isCall = item.type === "function_call";
      const call = isCall ? this.#reply.openCall(textOf(item.call_id), textOf(item.name)) : undefined;
      return { item, streamed: "", call };
    });
  }

  #extend(slot: Slot, text: string): void {
    if (slot.call !== undefined) {
      this.#reply.addArguments(slot.call, text);
    } else if (slot.item.type === "reasoning") {
      this.#reply.add("thinking", text);
    } else if (slot.item.type === "message" && text !== "") {
      // Commentary and the answer can be two messages of one reply.
      text = slot.streamed === "" && this.#reply.text !== "" ? `\n\n${text}` : text;
      this.#reply.add("text", text);
    }
    slot.streamed += text;
  }

  /** An item may come whole, with no delta before it. */
  #complete(index: unknown, item: JsonObject): void {
    const slot = this.#slot(index, item);
    slot.item = item;
    if (slot.streamed === "") {
      const parts = [...objectsOf(item.summary), ...objectsOf(item.content)];
      this.#extend(
        slot,
        textOf(item.arguments) + parts.map((part) => textOf(part.text ?? part.refusal)).join(""),
      );
    }
  }

  #end(response: JsonObject): void {
    const cut = objectOf(response.incomplete_details).reason === "content_filter" ? "filtered" : "length";
    this.#reply.stop = response.status === "incomplete" ? cut : "done";
    const usage = objectOf(response.usage);
    const details = objectOf(usage.input_tokens_details);
    this.#reply.counts = {
      promptTokens: countOf(usage.input_tokens),
      generatedTokens: countOf(usage.output_tokens),
      reusedTokens: firstPositive(details.cached_tokens),
      cacheWriteTokens: firstPositive(details.cache_write_tokens),
    };
  }
}
