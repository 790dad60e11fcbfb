import type { ChatCompletionCreateParamsStreaming } from "openai/resources/chat/completions";
import type { Exchange } from "../protocol.ts";
import { declaredChoice } from "../turns.ts";
import { toMessages } from "./messages.ts";

/** With the extensions that llama-server, vLLM and SGLang share. */
type Body = ChatCompletionCreateParamsStreaming & {
  top_k?: number;
  min_p?: number;
  chat_template_kwargs?: { enable_thinking: boolean };
};

/** A field that the user did not set is undefined, and so is not sent. */
export function toBody(exchange: Exchange, official: boolean): Body {
  const { request, model, quirks } = exchange;
  const { sampling } = request;
  const limitName = official || quirks.has("completionTokens") ? "max_completion_tokens" : "max_tokens";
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
  };
}

function toolFields({ request, quirks }: Exchange): Partial<Body> {
  if (request.prefix.tools.length === 0) {
    return {};
  }
  const tools = request.prefix.tools.map((spec) => ({ type: "function" as const, function: spec }));
  const choice = declaredChoice(request);
  if (typeof choice === "string") {
    return { tools, tool_choice: choice === "auto" ? undefined : choice };
  }
  if (quirks.has("noNamedChoice")) {
    return { tools: tools.filter((tool) => tool.function.name === choice.name), tool_choice: "required" };
  }
  return { tools, tool_choice: { type: "function", function: choice } };
}
