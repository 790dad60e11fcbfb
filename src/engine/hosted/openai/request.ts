import type { ChatCompletionCreateParamsStreaming } from "openai/resources/chat/completions";
import { LEVEL_EFFORTS } from "../../../core/engine.ts";
import { withoutEmptySchemas } from "../../../core/json-schema.ts";
import { closingSentence } from "../../../core/profiles.ts";
import {
  appliedProfile,
  effortName,
  offeredTools,
  safeSchema,
  samplingFor,
  thinkingBudgets,
  thinkingLevel,
} from "../choices.ts";
import type { Exchange } from "../protocol.ts";
import { sendsPastReasoning } from "../turns.ts";
import { toMessages } from "./messages.ts";

/** With the extensions of llama-server, vLLM and SGLang. */
type Body = ChatCompletionCreateParamsStreaming & {
  top_k?: number;
  min_p?: number;
  chat_template_kwargs?: Record<string, boolean | number>;
  thinking_budget_tokens?: number;
  reasoning_budget_message?: string;
};

/** A field that neither the user nor the profile sets is undefined, and so is not sent. */
export function toBody(exchange: Exchange, official: boolean): Body {
  const { model, quirks } = exchange;
  const sampling = samplingFor(exchange);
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
