import type { Message, ToolCall } from "../../core/conversation.ts";
import { parseJsonObject } from "../../core/json.ts";
import { estimateTokens } from "../../core/text.ts";
import { traitsOf } from "../../core/tool.ts";
import { splitEnds } from "../../core/truncate.ts";
import { lastReplyIndex, sizeOf, sizeOfMessage } from "./size.ts";

const CUT = "\n[... cut to make room ...]\n";
const CLEARED = "[Cleared to make room.]";
/** Below this a text says nothing, and cutting it frees next to nothing. */
export const LEAST_TEXT_TOKENS = 48;
const RESULTS_KEPT = 3;

/** A message fit for a rebuilt prompt: its token ids and counts belonged to the old one. */
export function carried(message: Message): Message {
  if (message.type !== "assistant") {
    return message;
  }
  const { trace: _trace, usage: _usage, ...reply } = message;
  // Providers refuse a call that comes back without its reasoning, and mend a stale signature themselves.
  // A local template writes an empty thought in its place, which the model then imitates.
  return reply.calls.length > 0 ? reply : withoutReasoning(reply);
}

function withoutReasoning({ text, calls, stop }: Extract<Message, { type: "assistant" }>): Message {
  return { type: "assistant", text, thinking: "", calls, stop };
}

/** Empties all but the newest results. Those that the model has yet to read always stay. */
export function clearOldResults(messages: readonly Message[]): Message[] {
  const results = messages.flatMap((message, index) => (message.type === "result" ? [index] : []));
  const keptFrom = Math.min(results.at(-RESULTS_KEPT) ?? 0, lastReplyIndex(messages));
  return messages.map((message, index) => {
    const isOld = index < keptFrom && message.type === "result" && !traitsOf(message.name).keepsResult;
    return isOld && sizeOfMessage(message) > LEAST_TEXT_TOKENS
      ? { ...message, text: CLEARED, images: undefined }
      : carried(message);
  });
}

/** Keeps both ends. */
function cutText(text: string, tokens: number): string {
  if (estimateTokens(text) <= tokens) {
    return text;
  }
  const { head, tail } = splitEnds(text, tokens - estimateTokens(CUT));
  return head + CUT + tail;
}

/** Returns the same object if the message is short enough. */
export function cutMessage(message: Message, tokens: number): Message {
  if (sizeOfMessage(message) <= tokens) {
    return message;
  }
  const text = cutText(message.text, tokens);
  if (message.type === "assistant") {
    return withoutReasoning({ ...message, text, calls: message.calls.map((call) => cutCall(call, tokens)) });
  }
  return { ...message, text, images: undefined };
}

/** The arguments stay valid JSON, since servers and templates parse them. */
function cutCall(call: ToolCall, tokens: number): ToolCall {
  const cut = (_key: string, value: unknown) => (typeof value === "string" ? cutText(value, tokens) : value);
  return { ...call, arguments: JSON.stringify(parseJsonObject(call.arguments) ?? {}, cut) };
}

/** Cuts the longest messages first, until all fit `tokens` or none can be cut further. */
export function squeeze(
  messages: readonly Message[],
  tokens: number,
  isSpared: (message: Message) => boolean = () => false,
): Message[] {
  let squeezed = [...messages];
  let limit = tokens;
  while (sizeOf(squeezed) > tokens) {
    const each = Math.max(LEAST_TEXT_TOKENS, limit);
    squeezed = messages.map((message) => (isSpared(message) ? message : cutMessage(message, each)));
    if (each === LEAST_TEXT_TOKENS) {
      break;
    }
    limit *= 0.8;
  }
  return squeezed;
}

/**
 * Where the longest ending within `tokens` starts. It starts with a reply, so no result loses its call,
 * and it holds the last reply whatever that takes.
 */
export function tailStart(messages: readonly Message[], tokens: number): number {
  let start = lastReplyIndex(messages);
  let size = 0;
  for (const [index, message] of [...messages.entries()].reverse()) {
    size += sizeOfMessage(message);
    if (size > tokens) {
      break;
    }
    start = message.type === "assistant" ? index : start;
  }
  return start;
}
