import type { Message, NoteMessage } from "../../core/conversation.ts";
import { LEAST_TEXT_TOKENS, carried, cutMessage, squeeze, tailStart } from "./shorten.ts";
import { lastReplyIndex, sizeOf, sizeOfMessage } from "./size.ts";

/** Shares of the room that the prefix leaves. With the summary and the files, about half stays free. */
const TAIL_SHARE = 0.2;
const REQUESTS_SHARE = 0.15;
const FIRST_REQUEST_SHARE = 0.3;
/** A share of the whole window that holds one result of the largest size, with its call. */
const LAST_STEP_SHARE = 1 / 6;
/** A rebuild is prefilled from nothing, so a large window does not get a larger tail than this. */
const MOST_TAIL_TOKENS = 12_000;

const OPENING = "[Earlier work was compacted. The user's requests so far, oldest first:]";
const AFTER_REQUESTS = "[End of the requests. Your notes on them:]";
const CLOSING = "[Carry on with what is pending, and do not redo what is done.]";

/** What a compaction keeps word for word. */
export interface Layout {
  requests: Message[];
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
export function compose({ requests, tail }: Layout, notes: string[]): Message[] {
  const text = [AFTER_REQUESTS, ...notes, CLOSING].filter(Boolean).join("\n\n");
  return [note(OPENING), ...requests, note(text), ...tail];
}

function note(text: string): NoteMessage {
  return { type: "note", text: text.toWellFormed() };
}
