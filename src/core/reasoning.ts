import type { AssistantMessage, Message } from "./conversation.ts";
import { estimateTokens } from "./text.ts";

/**
 * How many messages belong to turns that are over, whose reasoning `engine.keepReasoning: false` drops.
 * A turn goes on while the last reply has calls, even if the user speaks: providers want its reasoning back
 * with the results. One that is empty or cut short ends it only if the user speaks next: a note asks for the rest.
 */
export function pastLength(messages: readonly Message[]): number {
  let userFollows = false;
  for (let index = messages.length - 1; index >= 0; index--) {
    const message = messages[index];
    if (message?.type !== "assistant") {
      userFollows ||= message?.type === "user";
    } else if (message.calls.length === 0 && (isAnswer(message) || userFollows)) {
      return index + 1;
    } else {
      userFollows = false;
    }
  }
  return 0;
}

function isAnswer({ stop, text }: AssistantMessage): boolean {
  return stop === "done" && text.trim() !== "";
}

/** Whether every reply of the finished turns still has its reasoning. Until one has finished, the present turn decides. */
export function hasPastReasoning(messages: readonly Message[]): boolean {
  return messages
    .slice(0, pastLength(messages) || messages.length)
    .every((message) => message.type !== "assistant" || message.thinking.trim() !== "");
}

/** The messages as the next prompt will hold them. What is stored keeps its reasoning. */
export function asPrompted(messages: readonly Message[], keepReasoning = true): readonly Message[] {
  const past = keepReasoning ? 0 : pastLength(messages);
  return messages.map((message, index) =>
    index < past && message.type === "assistant" ? { ...message, thinking: "" } : message,
  );
}

/** The tokens of reasoning that the last reply's usage counts, and that the next prompt will not hold. */
export function tokensShed(messages: readonly Message[], keepReasoning = true): number {
  if (keepReasoning) {
    return 0;
  }
  const lastReply = messages.findLastIndex(({ type }) => type === "assistant");
  return messages
    .slice(pastLength(messages.slice(0, lastReply)), pastLength(messages))
    .reduce((sum, message) => sum + (message.type === "assistant" ? reasoningTokens(message) : 0), 0);
}

/** Engines count only the whole reply, so the reasoning gets its share by length. */
function reasoningTokens({ text, thinking, calls, usage }: AssistantMessage): number {
  const rest = text + calls.map((call) => call.name + call.arguments).join("");
  const share = estimateTokens(thinking) / Math.max(1, estimateTokens(thinking + rest));
  return Math.floor((usage?.generatedTokens ?? 0) * share);
}
