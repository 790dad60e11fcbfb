import { OpenAI } from "openai/client";
import type {
  ChatCompletionAssistantMessageParam as AssistantParam,
  ChatCompletionCreateParamsStreaming,
  ChatCompletionMessageParam as MessageParam,
} from "openai/resources/chat/completions";
import { LEVEL_EFFORTS } from "../../../core/engine.ts";
import { withoutEmptySchemas } from "../../../core/json-schema.ts";
import type { JsonObject } from "../../../core/json.ts";
import { closingSentence } from "../../../core/profiles.ts";
import {
  appliedProfile,
  effortName,
  offeredTools,
  replyLimit,
  safeSchema,
  samplingFor,
  thinkingBudgets,
  thinkingLevel,
} from "../choices.ts";
import { objectOf, textOf } from "../fields.ts";
import type { Exchange, Protocol } from "../protocol.ts";
import { ServerError } from "../server-error.ts";
import { type Server, unwrap } from "../server.ts";
import {
  type AssistantTurn,
  NO_REPLY,
  type Turn,
  type UserTurn,
  addUser,
  dataUrl,
  sendsPastReasoning,
  toTurns,
} from "../turns.ts";
import { ChunkReader } from "./chunks.ts";
import { ItemReader, reasoningIds, toResponsesBody } from "./responses.ts";

/** With the extensions of llama-server, vLLM and SGLang. */
type Body = ChatCompletionCreateParamsStreaming & {
  top_k?: number;
  min_p?: number;
  chat_template_kwargs?: Record<string, boolean | number>;
  thinking_budget_tokens?: number;
  reasoning_budget_message?: string;
};

/** Encrypted reasoning opens only for the organisation that it was made for, and a session can outlast a key. */
const REFUSED_REASONING = /encrypted.content|required following item|item with id '?rs_/i;

/** Chat completions, or the Responses API for a model that needs it. */
export function createProtocol(server: Server): Protocol {
  const voided = new Set<string>();
  let client: OpenAI | undefined;
  const post = (exchange: Exchange, signal: AbortSignal) => {
    client ??= new OpenAI(server.clientOptions());
    const sent = usesResponses(exchange)
      ? client.responses.create(toResponsesBody(exchange, voided), { signal })
      : client.chat.completions.create(toBody(exchange, server.official), { signal });
    return sent.asResponse().catch(unwrap);
  };
  return {
    route: (exchange) => (usesResponses(exchange) ? "/responses" : "/chat/completions"),
    encode: (exchange) =>
      usesResponses(exchange) ? toResponsesBody(exchange, voided) : toBody(exchange, server.official),
    send: (exchange, signal) =>
      post(exchange, signal).catch((error: unknown) => {
        const isRefused = error instanceof ServerError && REFUSED_REASONING.test(error.message);
        const ids =
          isRefused && usesResponses(exchange) ? reasoningIds(toResponsesBody(exchange, voided)) : [];
        ids.forEach((id) => voided.add(id));
        return ids.length > 0 ? post(exchange, signal) : Promise.reject(error);
      }),
    read: (reply, exchange) => (usesResponses(exchange) ? new ItemReader(reply) : new ChunkReader(reply)),
  };
}

function usesResponses({ quirks }: Exchange): boolean {
  return quirks.has("needsResponses") && !quirks.has("noResponses");
}

/** A field that neither the user nor the profile sets is undefined, and so is not sent. */
export function toBody(exchange: Exchange, official: boolean): Body {
  const { model, quirks } = exchange;
  const sampling = samplingFor(exchange);
  const limitName = official || quirks.has("completionTokens") ? "max_completion_tokens" : "max_tokens";
  const schema = safeSchema(exchange);
  return {
    model: model.name,
    messages: needsBreakpoints(exchange) ? withBreakpoints(toMessages(exchange)) : toMessages(exchange),
    ...toolFields(exchange),
    stream: true,
    stream_options: quirks.has("noStreamOptions") ? undefined : { include_usage: true },
    [limitName]: replyLimit(exchange),
    temperature: sampling.temperature,
    top_p: sampling.topP,
    top_k: sampling.topK,
    min_p: sampling.minP,
    presence_penalty: sampling.presencePenalty,
    seed: sampling.seed,
    ...thinkingFields(exchange, official),
    response_format: schema && {
      type: "json_schema",
      json_schema: { name: "answer", schema: withoutEmptySchemas(schema) },
    },
  };
}

function toolFields(exchange: Exchange): Partial<Body> {
  const { tools, choice } = offeredTools(exchange);
  if (tools.length === 0) {
    return {};
  }
  const toolChoice = typeof choice === "string" ? choice : ({ type: "function", function: choice } as const);
  return {
    tools: tools.map((spec) => ({
      type: "function",
      function: { ...spec, parameters: withoutEmptySchemas(spec.parameters) },
    })),
    tool_choice: toolChoice === "auto" ? undefined : toolChoice,
  };
}

function thinkingFields(exchange: Exchange, official: boolean): Partial<Body> {
  const { quirks, model } = exchange;
  const level = thinkingLevel(exchange);
  const options = official || quirks.has("noTemplateOptions") ? {} : templateOptions(exchange);
  // A named effort would replace the number among the template's options.
  const named = level !== undefined && !quirks.has("noEffort") && !("reasoning_effort" in options);
  const budgeted = model.software === "llama.cpp" && (level === "low" || level === "medium");
  return {
    reasoning_effort: named ? effortName(exchange, level) : undefined,
    chat_template_kwargs: Object.keys(options).length > 0 ? options : undefined,
    thinking_budget_tokens: budgeted ? thinkingBudgets[level] : undefined,
    reasoning_budget_message: budgeted ? closingSentence(model.profile) : undefined,
  };
}

function templateOptions(exchange: Exchange): Record<string, boolean | number> {
  const level = thinkingLevel(exchange);
  const option = appliedProfile(exchange)?.keepOption;
  const effort = effortAsNumber(exchange);
  return {
    // Most open models have a switch in their template, and no dial.
    ...(level && { enable_thinking: level !== "off" }),
    ...(option && { [option.name]: option.keeps === sendsPastReasoning(exchange) }),
    ...(effort && { reasoning_effort: effort }),
  };
}

/** Only these servers are known to hand a number on to the template. */
function effortAsNumber(exchange: Exchange): number | undefined {
  const { request, model, quirks } = exchange;
  const takesNumber =
    appliedProfile(exchange)?.numericEffort &&
    (model.software === "llama.cpp" || model.software === "vllm") &&
    !quirks.has("usualEfforts") &&
    !quirks.has("noEffort");
  const { thinking } = request;
  if (!takesNumber || thinking === undefined || thinking === "off") {
    return undefined;
  }
  return typeof thinking === "number" ? thinking : LEVEL_EFFORTS[thinking];
}

function toMessages(exchange: Exchange): MessageParam[] {
  const { system } = exchange.request.prefix;
  const messages: MessageParam[] = system === "" ? [] : [{ role: "system", content: system.toWellFormed() }];
  for (const turn of withResultImages(toTurns(exchange))) {
    if (turn.role === "assistant") {
      messages.push(assistantMessage(turn, !exchange.quirks.has("noReasoningReplay")));
    } else if (turn.role === "results") {
      for (const { callId, text } of turn.results) {
        messages.push({ role: "tool", tool_call_id: callId, content: text });
      }
    } else {
      // Notes often follow results, and a model copies filler that it sees often, so theirs is a last resort.
      if (messages.at(-1)?.role === "tool" && (turn.typed || exchange.quirks.has("strictTurns"))) {
        messages.push({ role: "assistant", content: NO_REPLY });
      }
      messages.push(userMessage(turn));
    }
  }
  return messages;
}

/** Claude caches only what a request marks, also behind a gateway. */
function needsBreakpoints({ model, quirks }: Exchange): boolean {
  const isClaude = /^~?anthropic\/|(^|[/.])claude-/i.test(model.name);
  return isClaude && model.software === "other" && !quirks.has("noBreakpoints");
}

/** Marks the same places as on Anthropic's own route: the system text, and the ends of the last request and this one. */
function withBreakpoints(messages: MessageParam[]): MessageParam[] {
  const lastReply = messages.findLastIndex(({ role }) => role === "assistant");
  return messages.map((message, position) => {
    const { role, content } = message;
    const isEnd = role === "system" || position === lastReply - 1 || position === messages.length - 1;
    if (!isEnd || !content || (typeof content === "string" && content.trim() === "")) {
      return message;
    }
    const parts = typeof content === "string" ? [{ type: "text", text: content }] : content;
    const marked = { ...parts.at(-1), cache_control: { type: "ephemeral" } };
    return { ...message, content: [...parts.slice(0, -1), marked] } as MessageParam;
  });
}

/** A tool message holds only text, so a result's images follow in a user turn. */
function withResultImages(turns: Turn[]): Turn[] {
  const spread: Turn[] = [];
  for (const turn of turns) {
    if (turn.role === "user") {
      addUser(spread, turn);
      continue;
    }
    spread.push(turn);
    const images = turn.role === "results" ? turn.results.flatMap((result) => result.images ?? []) : [];
    if (images.length > 0) {
      addUser(spread, {
        role: "user",
        text: "The images from the tool results above.",
        images,
        typed: false,
      });
    }
  }
  return spread;
}

function userMessage({ text, images }: UserTurn): MessageParam {
  if (images.length === 0) {
    return { role: "user", content: text };
  }
  const parts = images.map((image) => ({
    type: "image_url" as const,
    image_url: { url: dataUrl(image) },
  }));
  return { role: "user", content: text === "" ? parts : [...parts, { type: "text", text }] };
}

function assistantMessage(turn: AssistantTurn, withReasoning: boolean): AssistantParam {
  const { text, thinking, calls, wire, dropsReasoning } = turn;
  const tags = objectOf(wire.tags);
  const inline =
    wire.tags === undefined || dropsReasoning ? "" : textOf(tags.open) + thinking + textOf(tags.close);
  const toolCalls = calls.map(({ id, name, arguments: args }, position) => ({
    id,
    type: "function" as const,
    function: { name, arguments: args },
    extra_content: objectOf(wire.callExtras)[position],
  }));
  return {
    role: "assistant",
    content: inline + (text.trim() === "" && calls.length === 0 ? NO_REPLY : text),
    ...(withReasoning && !dropsReasoning && reasoningFields(turn)),
    tool_calls: calls.length > 0 ? toolCalls : undefined,
  };
}

function reasoningFields({ thinking, wire }: AssistantTurn): JsonObject {
  const names = Array.isArray(wire.fields) && thinking !== "" ? wire.fields.map(textOf) : [];
  return { ...Object.fromEntries(names.map((name) => [name, thinking])), reasoning_details: wire.details };
}
