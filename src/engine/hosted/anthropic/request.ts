import type { MessageCreateParamsStreaming, ToolChoice } from "@anthropic-ai/sdk/resources/messages";
import { offeredTools, safeSchema, samplingFor, thinkingBudgets, thinkingLevel } from "../choices.ts";
import { firstPositive, objectOf } from "../fields.ts";
import type { Exchange } from "../protocol.ts";
import { CACHED, toMessages } from "./messages.ts";

/** Compatible servers and older models take these. A newer model's refusal is passed on to the user. */
type Body = MessageCreateParamsStreaming & { temperature?: number; top_p?: number; top_k?: number };

/** The API demands a limit on the reply. This one stands in when neither the user nor the server gives it. */
const USUAL_REPLY_LIMIT = 16_384;
const LEAST_THINKING_BUDGET = 1024;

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
  const { model, quirks, request } = exchange;
  const level = thinkingLevel(exchange);
  if (level === undefined || quirks.has("noEffort")) {
    return {};
  }
  if (level === "off") {
    return { thinking: { type: "disabled" } };
  }
  const types = objectOf(objectOf(objectOf(model.entry.capabilities).thinking).types);
  if (objectOf(types.adaptive).supported === true || quirks.has("adaptiveThinking")) {
    return {
      thinking: { type: "adaptive", display: "summarized" },
      output_config: { effort: efforts[level] },
    };
  }
  // A budget must leave room for the answer, and cannot go with a forced call.
  const budget = Math.min(thinkingBudgets[level], Math.floor(limit * 0.75));
  const forced = request.toolChoice !== "auto" && request.toolChoice !== "none";
  return forced || budget < LEAST_THINKING_BUDGET
    ? {}
    : { thinking: { type: "enabled", budget_tokens: budget } };
}
