// Subagents end with the run, but a resumed conversation still speaks of them. The log keeps just enough to keep it true.
import type { Conversation } from "../../core/conversation.ts";

const LAST_NUMBER_KEY = "subagents.lastNumber";
const AWAITED_KEY = "subagents.awaited";

/** The highest number in an id that this conversation has been given. */
export function lastNumber(conversation: Conversation): number {
  return Number(conversation.state(LAST_NUMBER_KEY) ?? 0);
}

export function recordNumber(conversation: Conversation, number: number): void {
  conversation.setState(LAST_NUMBER_KEY, number);
}

/** Those whose report the conversation was waiting for when that was last recorded. */
export function awaited(conversation: Conversation): string[] {
  const stored = conversation.state(AWAITED_KEY);
  return Array.isArray(stored) ? stored.map(String) : [];
}

export function recordAwaited(conversation: Conversation, ids: string[]): void {
  if (!Bun.deepEquals(awaited(conversation), ids)) {
    conversation.setState(AWAITED_KEY, ids);
  }
}
