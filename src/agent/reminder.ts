import { asPrompted } from "../core/reasoning.ts";
import { measure, sizeOf } from "./compaction/size.ts";
import type { Host } from "./host.ts";
import { hasOwnInstructions } from "./prefix.ts";
import { keepsReasoningNow, laterRequest } from "./request.ts";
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

/** Repeats the gist of the system prompt once that lies far back. A new or compacted session starts afresh. */
export function reminderFeature(host: Host): Feature {
  function remind(turn: Turn): void {
    const { conversation, contextWindow } = turn;
    const messages = conversation.messages();
    const last = messages.findLastIndex(({ type, text }) => type === "note" && text.startsWith(OPENING));
    const distance =
      host.settings["context.reminderTokens"] ?? Math.min(MOST_DISTANCE, contextWindow * DISTANCE_SHARE);
    const keepsReasoning = keepsReasoningNow(host);
    const { used, density } = measure(conversation, keepsReasoning);
    if (sizeOf(asPrompted(messages.slice(last + 1), keepsReasoning)) * density < distance) {
      return;
    }
    const text = [OPENING, ...reminderLines(host, turn), CLOSING].join("\n");
    if (used + estimateTokens(text) < (contextWindow * host.settings["context.compactAtPercent"]) / 100) {
      conversation.append({ type: "note", text });
    }
  }
  // Never straight after the user's words: a small model answers whatever it read last.
  return {
    openingNotes: async (turn) => remind(turn),
    beforeStep: async (turn) =>
      turn.conversation.messages().at(-1)?.type === "result" ? remind(turn) : undefined,
  };
}

function reminderLines(host: Host, turn: Turn): string[] {
  const prefix = turn.conversation.prefix();
  const names = laterRequest(host, turn).callable.map(({ name }) => name);
  const tools = names.length > 0 ? [`${HOW_TO_CALL} ${names.join(", ")}.`] : [];
  if (host.settings["context.shortReminder"]) {
    // Read from the prefix and not the flag, which a resumed session is not given again.
    return [...tools, STILL_APPLIES, ...(hasOwnInstructions(prefix.system) ? [] : [prefix.system])];
  }
  return [prefix.system, ...tools, ...prefix.tools.map((tool) => JSON.stringify(tool)), STILL_APPLIES];
}
