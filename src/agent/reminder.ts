import type { Conversation, Message, Prefix } from "../core/conversation.ts";
import { estimateTokens } from "../core/text.ts";
import type { Turn } from "../core/turn.ts";
import type { Feature } from "./feature.ts";

const OPENING = "[System prompt reminder follows.]";
const CLOSING = "[End system prompt reminder.]";
const STILL_APPLIES = "The system prompt and the project's instructions at the start still apply.";
const HOW_TO_CALL =
  "Call a tool exactly in the format given at the start, with all of its required arguments. The tools:";
const MOST_DISTANCE = 50_000;
const DISTANCE_SHARE = 0.5;

export interface ReminderParts {
  /** Undefined scales it to the window. */
  distance(): number | undefined;
  isShort(): boolean;
  /** The instructions that the user put in place of plank's own, if any. */
  customSystem(prefix: Prefix): string | undefined;
  callable(turn: Turn): string[];
  count(conversation: Conversation, messages: readonly Message[]): number;
  /** How many tokens can be added before the conversation is compacted. */
  headroom(turn: Turn): number;
}

/** Repeats the gist of the system prompt once that lies far back. A new or compacted session starts afresh. */
export function reminderFeature(parts: ReminderParts): Feature {
  function remind(turn: Turn): void {
    const { conversation, contextWindow } = turn;
    const messages = conversation.messages();
    const last = messages.findLastIndex(({ type, text }) => type === "note" && text.startsWith(OPENING));
    const distance = parts.distance() ?? Math.min(MOST_DISTANCE, contextWindow * DISTANCE_SHARE);
    if (parts.count(conversation, messages.slice(last + 1)) < distance) {
      return;
    }
    const text = [OPENING, ...reminderLines(parts, turn), CLOSING].join("\n");
    if (estimateTokens(text) < parts.headroom(turn)) {
      conversation.append({ type: "note", text });
    }
  }
  // Never straight after the user's words: a small model answers whatever it read last.
  return {
    beforeTurn: async (turn) => remind(turn),
    beforeStep: async (turn) =>
      turn.conversation.messages().at(-1)?.type === "result" ? remind(turn) : undefined,
  };
}

function reminderLines(parts: ReminderParts, turn: Turn): string[] {
  const prefix = turn.conversation.prefix();
  const names = parts.callable(turn);
  const tools = names.length > 0 ? [`${HOW_TO_CALL} ${names.join(", ")}.`] : [];
  if (parts.isShort()) {
    return [...tools, STILL_APPLIES, parts.customSystem(prefix) ?? []].flat();
  }
  return [prefix.system, ...tools, ...prefix.tools.map((tool) => JSON.stringify(tool)), STILL_APPLIES];
}
