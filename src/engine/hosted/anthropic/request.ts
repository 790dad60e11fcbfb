import type {
  Base64ImageSource,
  ContentBlockParam as Block,
  ImageBlockParam,
  MessageCreateParamsStreaming,
  TextBlockParam,
  ToolChoice,
} from "@anthropic-ai/sdk/resources/messages";
import type { Image, ResultMessage } from "../../../core/conversation.ts";
import { type JsonObject, parseJsonObject } from "../../../core/json.ts";
import {
  USUAL_REPLY_LIMIT,
  offeredTools,
  safeSchema,
  samplingFor,
  thinkingBudgets,
  thinkingLevel,
} from "../choices.ts";
import { firstPositive, objectOf, objectsOf, textOf } from "../fields.ts";
import type { Exchange } from "../protocol.ts";
import { type AssistantTurn, NO_REPLY, textPieces, toTurns } from "../turns.ts";

/** Compatible servers and older models take these. A newer model's refusal is passed on to the user. */
type Body = MessageCreateParamsStreaming & { temperature?: number; top_p?: number; top_k?: number };

const LEAST_THINKING_BUDGET = 1024;

const CACHED = { cache_control: { type: "ephemeral" } } as const;

interface WireMessage {
  role: "user" | "assistant";
  content: Block[];
}

const efforts = { low: "low", medium: "medium", max: "high" } as const;

/** The API has no min-p, presence penalty or seed. */
export function toBody(exchange: Exchange, voided: ReadonlySet<string>): Body {
  const { request, model, room } = exchange;
  const { prefix } = request;
  const sampling = samplingFor(exchange);
  const modelLimit = firstPositive(model.entry.max_tokens);
  const limit = Math.min(sampling.maxTokens ?? modelLimit ?? USUAL_REPLY_LIMIT, modelLimit ?? Infinity, room);
  const { thinking, output_config: effort } = thinkingFields(exchange, limit);
  const schema = safeSchema(exchange);
  return {
    model: model.name,
    max_tokens: limit,
    // Tools come before the system text in the prompt, so this breakpoint covers them too.
    system:
      prefix.system.trim() === ""
        ? undefined
        : [{ type: "text", text: prefix.system.toWellFormed(), ...CACHED }],
    messages: toMessages(exchange, voided),
    ...toolFields(exchange),
    stream: true,
    temperature: sampling.temperature,
    top_p: sampling.topP,
    top_k: sampling.topK,
    thinking,
    output_config: schema ? { ...effort, format: { type: "json_schema", schema } } : effort,
  };
}

function toolFields(exchange: Exchange): Partial<Body> {
  const { tools, choice } = offeredTools(exchange);
  if (tools.length === 0) {
    return {};
  }
  const choices: Record<string, ToolChoice> = { required: { type: "any" }, none: { type: "none" } };
  return {
    tools: tools.map(({ name, description, parameters }) => ({
      name,
      description,
      input_schema: { ...parameters, type: "object" },
    })),
    tool_choice: typeof choice === "string" ? choices[choice] : { type: "tool", name: choice.name },
  };
}

function thinkingFields(exchange: Exchange, limit: number): Partial<Body> {
  const { model, quirks } = exchange;
  const level = thinkingLevel(exchange);
  if (level === undefined || quirks.has("noEffort")) {
    return {};
  }
  if (level === "off") {
    return { thinking: { type: quirks.has("betweenTools") ? "between_tools" : "disabled" } };
  }
  const { thinking, effort } = objectOf(model.entry.capabilities);
  const lacks = (capability: unknown) => objectOf(capability).supported === false;
  if (quirks.has("adaptiveThinking") || quirks.has("alwaysThinks")) {
    return {
      thinking: { type: "adaptive", display: "summarized" },
      output_config:
        lacks(effort) || lacks(objectOf(effort)[efforts[level]]) ? undefined : { effort: efforts[level] },
    };
  }
  // A budget must leave room for the answer, and cannot go with a forced call.
  const budget = Math.min(thinkingBudgets[level], Math.floor(limit * 0.75));
  const { choice } = offeredTools(exchange);
  const forced = choice !== "auto" && choice !== "none";
  return forced ||
    lacks(thinking) ||
    lacks(objectOf(objectOf(thinking).types).enabled) ||
    budget < LEAST_THINKING_BUDGET
    ? {}
    : { thinking: { type: "enabled", budget_tokens: budget } };
}

function toMessages(exchange: Exchange, voided: ReadonlySet<string>): WireMessage[] {
  const strict = exchange.quirks.has("strictTurns");
  // llama-server moves a message's text ahead of its results, which would part them from their calls.
  const apart = strict || exchange.model.software === "llama.cpp";
  const messages: WireMessage[] = [];
  for (const turn of toTurns(exchange)) {
    const last = messages.at(-1);
    if (turn.role === "assistant") {
      messages.push({ role: "assistant", content: assistantBlocks(turn, voided) });
    } else if (turn.role === "results") {
      messages.push({ role: "user", content: turn.results.map(resultBlock) });
    } else if (last?.role === "user" && !apart) {
      last.content.push(...contentBlocks(turn));
    } else {
      if (last?.role === "user" && strict) {
        messages.push({ role: "assistant", content: textBlocks(NO_REPLY) });
      }
      messages.push({ role: "user", content: contentBlocks(turn) });
    }
  }
  markBreakpoints(messages);
  return messages;
}

/**
 * One breakpoint ends this request, and one stands where the last request ended: the cache looks back
 * only 20 blocks from a breakpoint, and a large batch of calls is longer than that.
 */
function markBreakpoints(messages: WireMessage[]): void {
  const lastReply = messages.findLastIndex((message) => message.role === "assistant");
  for (const message of [messages[lastReply - 1], messages.at(-1)]) {
    if (message?.role === "user") {
      Object.assign(message.content.at(-1) ?? {}, CACHED);
    }
  }
}

/** The API refuses a text block that is blank. */
function textBlocks(text: string): TextBlockParam[] {
  return text.trim() === "" ? [] : [{ type: "text", text }];
}

function contentBlocks({
  text,
  images = [],
}: {
  text: string;
  images?: Image[];
}): (TextBlockParam | ImageBlockParam)[] {
  const pictures = images.map(({ mediaType, base64 }): ImageBlockParam => {
    const type = mediaType as Base64ImageSource["media_type"];
    return { type: "image", source: { type: "base64", media_type: type, data: base64 } };
  });
  return [...pictures, ...textBlocks(text)];
}

function resultBlock(result: ResultMessage): Block {
  const content = result.images?.length ? contentBlocks(result) : result.text.trim() && result.text;
  return {
    type: "tool_result",
    tool_use_id: result.callId,
    content: content || "(no output)",
    is_error: result.ok ? undefined : true,
  };
}

/** The blocks in the order that they came. The text and calls are the message's own, which recovery may have mended. */
function assistantBlocks(turn: AssistantTurn, voided: ReadonlySet<string>): Block[] {
  const { text, calls, wire, dropsReasoning } = turn;
  const uses = calls.map(({ id, name, arguments: args }): Block => ({
    type: "tool_use",
    id,
    name,
    input: parseJsonObject(args) ?? {},
  }));
  const layout = objectsOf(wire.blocks);
  const parts = layout.filter((block) => block.type === "text");
  const pieces = textPieces(text, parts);
  const blocks = layout.flatMap((block) => {
    if (block.type === "text") {
      return textBlocks(pieces.shift() ?? "");
    }
    if (block.type === "tool_use") {
      return uses.splice(0, 1);
    }
    return dropsReasoning ? [] : thinkingBlocks(block, voided);
  });
  blocks.push(...textBlocks(parts.length === 0 ? text : ""), ...uses);
  const speaks = blocks.some((block) => block.type === "text" || block.type === "tool_use");
  return speaks ? blocks : [...blocks, ...textBlocks(NO_REPLY)];
}

function thinkingBlocks(stored: JsonObject, voided: ReadonlySet<string>): Block[] {
  const block: Block =
    stored.type === "redacted_thinking"
      ? { type: "redacted_thinking", data: textOf(stored.data) }
      : {
          type: "thinking",
          thinking: textOf(stored.thinking).toWellFormed(),
          signature: textOf(stored.signature),
        };
  return signatureOf(block).some((signature) => voided.has(signature)) ? [] : [block];
}

function signatureOf(block: Block): string[] {
  if (block.type === "redacted_thinking") {
    return [block.data];
  }
  return block.type === "thinking" ? [block.signature] : [];
}

export function signaturesIn(messages: { content: string | Block[] }[]): string[] {
  return messages.flatMap(({ content }) => (typeof content === "string" ? [] : content.flatMap(signatureOf)));
}
