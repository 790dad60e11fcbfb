import type { Message } from "../../core/conversation.ts";
import type { GenerationRequest } from "../../core/engine.ts";
import { estimateTokens } from "../../core/text.ts";

const TOKENS_PER_IMAGE = 1000;
const TOKENS_PER_FRAME = 4;

/** A high estimate of the whole prompt, from its text alone. */
export function estimatePrompt({ prefix, messages }: GenerationRequest): number {
  return (
    estimateTokens(prefix.system + prefix.project + JSON.stringify(prefix.tools)) + estimateAll(messages)
  );
}

/** The server's own count as of this model's last reply, and an estimate of what came after. */
export function expectedPrompt(request: GenerationRequest, origin: string): number {
  const position = request.messages.findLastIndex((message) => message.type === "assistant");
  const last = request.messages[position];
  const estimate = estimatePrompt(request);
  if (last?.type !== "assistant" || last.usage === undefined || last.wire?.origin !== origin) {
    return estimate;
  }
  const counted = last.usage.promptTokens + last.usage.generatedTokens;
  // After a compaction, a kept reply still carries the count of the longer conversation.
  return Math.min(estimate, counted + estimateAll(request.messages.slice(position + 1)));
}

function estimateAll(messages: readonly Message[]): number {
  return messages.reduce((sum, message) => sum + TOKENS_PER_FRAME + estimateMessage(message), 0);
}

/** Thinking is left out, since most templates drop it from earlier turns. */
function estimateMessage(message: Message): number {
  if (message.type === "assistant") {
    return estimateTokens(message.text + message.calls.map((call) => call.name + call.arguments).join(""));
  }
  const images = message.type === "note" ? 0 : (message.images?.length ?? 0);
  return estimateTokens(message.text) + images * TOKENS_PER_IMAGE;
}
