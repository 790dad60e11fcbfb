import type { Message } from "../../core/conversation.ts";
import type { GenerationRequest } from "../../core/engine.ts";
import { tokensShed } from "../../core/reasoning.ts";
import { estimateTokens } from "../../core/text.ts";

const TOKENS_PER_IMAGE = 1000;
const TOKENS_PER_FRAME = 4;
/** Prose and code come to at least this much of the high estimate. */
const USUAL_SHARE_OF_ESTIMATE = 0.7;

/** A high estimate of the whole prompt, from its text alone. */
function estimatePrompt({ prefix, messages }: GenerationRequest): number {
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
  const { promptTokens, generatedTokens } = last.usage;
  const kept = promptTokens + generatedTokens - tokensShed(request.messages, request.keepReasoning);
  const counted = kept + estimateAll(request.messages.slice(position + 1));
  // After a compaction, a kept reply still carries the count of the longer conversation.
  return counted > 2 * estimate ? estimate : counted;
}

/**
 * A low estimate: a word takes at least one token, and a token rarely covers eight characters of anything but
 * indentation and rules. It is worked out only when `counted` is low enough for it to matter.
 */
export function fewestPromptTokens(request: GenerationRequest, counted: number): number {
  if (counted > USUAL_SHARE_OF_ESTIMATE * estimatePrompt(request)) {
    return 0;
  }
  const { prefix, messages } = request;
  const text = [prefix.system, prefix.project, ...messages.map(textOfMessage)].join(" ");
  const squeezed = text.replaceAll(/([\s\p{P}\p{S}])\1+/gu, "$1");
  const words = squeezed.length - squeezed.replaceAll(/(?<=\S)\s/g, "").length;
  return Math.max(words * 0.9, squeezed.length / 8);
}

function estimateAll(messages: readonly Message[]): number {
  return messages.reduce((sum, message) => sum + TOKENS_PER_FRAME + estimateMessage(message), 0);
}

function estimateMessage(message: Message): number {
  const images = "images" in message ? (message.images?.length ?? 0) : 0;
  return estimateTokens(textOfMessage(message)) + images * TOKENS_PER_IMAGE;
}

/** Thinking is left out, since most templates drop it from earlier turns. */
function textOfMessage(message: Message): string {
  const calls = message.type === "assistant" ? message.calls : [];
  return message.text + calls.map((call) => call.name + call.arguments).join("");
}
