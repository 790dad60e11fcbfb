import { type Message, type NoteMessage, SUBAGENT_NOTICE, type ToolCall } from "../../core/conversation.ts";
import { parseJsonObject } from "../../core/json.ts";
import { estimateTokens } from "../../core/text.ts";
import { traitsOf } from "../../core/tool.ts";
import { splitEnds } from "../../core/truncate.ts";
import { lastReplyIndex, sizeOf, sizeOfMessage } from "./size.ts";

/** Shares of the room that the prefix leaves. With the summary and the files, about half stays free. */
const TAIL_SHARE = 0.2;
const REQUESTS_SHARE = 0.15;
const REPORTS_SHARE = 0.1;
const FIRST_REQUEST_SHARE = 0.3;
/** A share of the whole window that holds one result of the largest size, with its call. */
const LAST_STEP_SHARE = 1 / 6;
/** A rebuild is prefilled from nothing, so a large window does not get a larger tail than this. */
const MOST_TAIL_TOKENS = 12_000;

const OPENING = "[Earlier work was compacted. The user's requests so far, oldest first:]";
const AFTER_REQUESTS = "[End of the requests. Your notes on them:]";
const REPORT = "[A report that you were given earlier:]\n";
const CLOSING = "[Carry on with what is pending, and do not redo what is done.]";

/** What a compaction keeps word for word. */
export interface Layout {
  requests: Message[];
  reports: Message[];
  tail: Message[];
}

/** `room` is what the prefix leaves of `capacity`, both in estimated tokens. */
export function layOut(messages: readonly Message[], room: number, capacity: number): Layout {
  const fresh = messages.map(carried);
  const start = tailStart(fresh, Math.min(room * TAIL_SHARE, sizeOf(fresh) / 2, MOST_TAIL_TOKENS));
  const spared = new Set(sparedOf(fresh));
  const ending = fresh.slice(start);
  const allowance = Math.max(room * TAIL_SHARE, capacity * LAST_STEP_SHARE);
  const sparedSize = sizeOf(ending.filter((message) => spared.has(message)));
  return {
    requests: chooseRequests(fresh.slice(0, start), room, spared),
    reports: chooseReports(fresh.slice(taskStart(fresh), start), room * REPORTS_SHARE),
    tail: squeeze(ending, allowance + sparedSize, (message) => spared.has(message)),
  };
}

/** Never cut: the request that is being worked on, and input that the model has yet to read. */
export function sparedOf(messages: readonly Message[]): Message[] {
  const last = messages.at(-1);
  if (last?.type === "assistant" && last.calls.length === 0) {
    return [];
  }
  const unread = lastReplyIndex(messages) + 1;
  const latest = messages.findLastIndex(({ type }) => type === "user");
  return messages.filter(({ type }, index) => index === latest || (index >= unread && type !== "result"));
}

/** Where the work under way began: after the last answer. A prompt that steers or resumes that work is part of it. */
export function taskStart(messages: readonly Message[]): number {
  const isAnswer = (message: Message, index: number) =>
    message.type === "assistant" &&
    message.calls.length === 0 &&
    message.stop === "done" &&
    // After a note alone, it was plank that kept the turn going.
    (index === messages.length - 1 || index < lastPrompt);
  const lastPrompt = messages.findLastIndex(({ type }) => type === "user");
  return messages.findLastIndex(isAnswer) + 1;
}

/** A subagent's report is a summary already, and no call brings it back. */
function isReport(message: Message): boolean {
  return message.type === "result"
    ? message.ok && traitsOf(message.name).kind === "delegate"
    : message.type === "note" &&
        [REPORT, SUBAGENT_NOTICE].some((opening) => message.text.startsWith(opening));
}

/** The newest that fit, as notes, since their calls are gone. */
function chooseReports(messages: Message[], tokens: number): Message[] {
  const reports = messages
    .filter(isReport)
    .map(({ type, text }) => note(type === "note" ? text : REPORT + text));
  const squeezed = squeeze(reports, tokens);
  return squeezed.filter((_, index) => sizeOf(squeezed.slice(index)) <= tokens);
}

/** The first and the last always, and between them the newest that fit. */
function chooseRequests(messages: Message[], room: number, spared: Set<Message>): Message[] {
  const all = messages.filter(({ type }) => type === "user");
  const chosen: Message[] = [];
  let left = room * REQUESTS_SHARE;
  for (const request of all.toReversed()) {
    const isFirst = request === all[0];
    if (isFirst || request === all.at(-1) || sizeOfMessage(request) <= left) {
      const most = Math.max(LEAST_TEXT_TOKENS, isFirst ? room * FIRST_REQUEST_SHARE : left);
      const kept = spared.has(request) ? request : cutMessage(request, most);
      chosen.unshift(kept);
      left -= spared.has(request) ? 0 : sizeOfMessage(kept);
    }
  }
  return chosen;
}

/** The requests stay messages of the user's, so the next compaction finds them again. */
export function compose({ requests, reports, tail }: Layout, notes: string[]): Message[] {
  const text = [AFTER_REQUESTS, ...notes, CLOSING].filter(Boolean).join("\n\n");
  return [note(OPENING), ...requests, note(text), ...reports, ...tail];
}

function note(text: string): NoteMessage {
  return { type: "note", text: text.toWellFormed() };
}

const CUT = "\n[... cut to make room ...]\n";
const CLEARED = "[Cleared to make room.]";
/** Below this a text says nothing, and cutting it frees next to nothing. */
const LEAST_TEXT_TOKENS = 48;
const RESULTS_KEPT = 3;
/** Clearing a result this short frees less than asking for it again would cost. */
const SHORT_RESULT_TOKENS = 150;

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

/** Empties the long results before `end`, but not the newest, nor those that the model has yet to read. */
export function clearOldResults(messages: readonly Message[], end = Infinity): Message[] {
  const results = messages.flatMap((message, index) => (message.type === "result" ? [index] : []));
  const keptFrom = Math.min(results.at(-RESULTS_KEPT) ?? 0, lastReplyIndex(messages), end);
  return messages.map((message, index) => {
    const isOld = index < keptFrom && message.type === "result" && !traitsOf(message.name).keepsResult;
    return isOld && !isReport(message) && sizeOfMessage(message) > SHORT_RESULT_TOKENS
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
function cutMessage(message: Message, tokens: number): Message {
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
