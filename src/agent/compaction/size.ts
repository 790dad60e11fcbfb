import type { Conversation, Message, Prefix } from "../../core/conversation.ts";
import { TOKENS_PER_IMAGE } from "../../core/images.ts";
import { asPrompted, tokensShed } from "../../core/reasoning.ts";
import { estimateTokens } from "../../core/text.ts";

/** Role markers, and the wrapping of a call. */
const TOKENS_PER_FRAME = 8;
/** Four bytes a token, which little text beats. */
export const LOW_DENSITY = 0.75;
const HIGH_DENSITY = 4;
/** Keeps a template's fixed overhead from passing for dense text while the conversation is short. */
const SMOOTHING_TOKENS = 500;
const DENSITY_KEY = "compaction.density";

export interface Measure {
  /** The best count of the next prompt. */
  used: number;
  /** What the next prompt takes even if all that the engine has not counted is plain prose. */
  atLeast: number;
  /** The model's tokens for each estimated one. */
  density: number;
}

export function sizeOfPrefix({ system, tools, project }: Prefix): number {
  return estimateTokens(system + project + JSON.stringify(tools));
}

export function sizeOf(messages: readonly Message[]): number {
  return messages.reduce((sum, message) => sum + sizeOfMessage(message), 0);
}

export function sizeOfMessage(message: Message): number {
  const own = TOKENS_PER_FRAME + estimateTokens(message.text);
  if (message.type === "assistant") {
    const calls = message.calls.map((call) => TOKENS_PER_FRAME + estimateTokens(call.name + call.arguments));
    return calls.reduce((sum, tokens) => sum + tokens, own + estimateTokens(message.thinking));
  }
  return own + (message.images?.length ?? 0) * TOKENS_PER_IMAGE;
}

export function lastReplyIndex(messages: readonly Message[]): number {
  return messages.findLastIndex((message) => message.type === "assistant");
}

/** The engine's own count as of the last reply, and an estimate of what follows it. */
export function measure(conversation: Conversation, keepReasoning: boolean): Measure {
  const messages = asPrompted(conversation.messages(), keepReasoning);
  const shed = tokensShed(conversation.messages(), keepReasoning);
  const index = lastReplyIndex(messages);
  const reply = messages[index];
  const usage = reply?.type === "assistant" ? reply.usage : undefined;
  const counted = usage === undefined ? 0 : usage.promptTokens + usage.generatedTokens - shed;
  const seen = sizeOfPrefix(conversation.prefix()) + sizeOf(messages.slice(0, index + 1));
  const unseen = sizeOf(messages.slice(index + 1));
  // Some servers report no count, or only the part that they had not cached.
  if (counted < seen / 4) {
    const density = Number(conversation.state(DENSITY_KEY) ?? 1);
    return { used: Math.ceil((seen + unseen) * density), atLeast: (seen + unseen) * LOW_DENSITY, density };
  }
  const ratio = (counted + SMOOTHING_TOKENS) / (seen + SMOOTHING_TOKENS);
  const density = Math.min(HIGH_DENSITY, Math.max(LOW_DENSITY, ratio));
  return {
    used: Math.ceil(counted + unseen * Math.max(1, density)),
    atLeast: counted + unseen * LOW_DENSITY,
    density,
  };
}

/** A rebuild voids every count, but what they showed about the model's vocabulary still holds. */
export function rememberDensity(conversation: Conversation, density: number): void {
  conversation.setState(DENSITY_KEY, density);
}
