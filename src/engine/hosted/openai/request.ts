import type { ChatCompletionCreateParamsStreaming } from "openai/resources/chat/completions";
import { offeredTools, safeSchema, thinkingBudgets, thinkingLevel } from "../choices.ts";
import type { Exchange } from "../protocol.ts";
import { toMessages } from "./messages.ts";

/** With the extensions of llama-server, vLLM and SGLang. */
type Body = ChatCompletionCreateParamsStreaming & {
  top_k?: number;
  min_p?: number;
  chat_template_kwargs?: { enable_thinking: boolean };
  thinking_budget_tokens?: number;
};

/** `high` is the most that every server knows. */
const efforts = { off: "none", low: "low", medium: "medium", max: "high" } as const;

/** A field that the user did not set is undefined, and so is not sent. */
export function toBody(exchange: Exchange, official: boolean): Body {
  const { request, model, quirks } = exchange;
  const { sampling } = request;
  const limitName = official || quirks.has("completionTokens") ? "max_completion_tokens" : "max_tokens";
  const schema = safeSchema(exchange);
  return {
    model: model.name,
    messages: toMessages(exchange),
    ...toolFields(exchange),
    stream: true,
    stream_options: quirks.has("noStreamOptions") ? undefined : { include_usage: true },
    [limitName]: sampling.maxTokens && Math.min(sampling.maxTokens, exchange.room),
    temperature: sampling.temperature,
    top_p: sampling.topP,
    top_k: sampling.topK,
    min_p: sampling.minP,
    presence_penalty: sampling.presencePenalty,
    seed: sampling.seed,
    ...thinkingFields(exchange, official),
    response_format: schema && { type: "json_schema", json_schema: { name: "answer", schema } },
  };
}

function toolFields(exchange: Exchange): Partial<Body> {
  const { tools, choice } = offeredTools(exchange);
  if (tools.length === 0) {
    return {};
  }
  const toolChoice = typeof choice === "string" ? choice : ({ type: "function", function: choice } as const);
  return {
    tools: tools.map((spec) => ({ type: "function", function: spec })),
    tool_choice: toolChoice === "auto" ? undefined : toolChoice,
  };
}

function thinkingFields(exchange: Exchange, official: boolean): Partial<Body> {
  const { quirks, model } = exchange;
  const level = thinkingLevel(exchange);
  if (level === undefined) {
    return {};
  }
  const templated = !official && !quirks.has("noTemplateOptions");
  const budgeted = model.software === "llama.cpp" && (level === "low" || level === "medium");
  return {
    reasoning_effort: quirks.has("noEffort") ? undefined : efforts[level],
    // Most open models have a switch in their template, and no dial.
    chat_template_kwargs: templated ? { enable_thinking: level !== "off" } : undefined,
    thinking_budget_tokens: budgeted ? thinkingBudgets[level] : undefined,
  };
}
