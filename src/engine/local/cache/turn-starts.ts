import type { Message } from "../../../core/conversation.ts";

/** Each costs a checkpoint when a whole session is read at once, and few of those would be kept. */
const MOST_TURN_STARTS = 8;

/**
 * The prompt's length before each of its latest turns, which is where `/rollback` and forks come back to.
 * The earlier ones count too, since an interrupt or a lost cache leaves them to be read by this request.
 * `offset` is the length at the end of the last reply.
 */
export function turnStarts(messages: readonly Message[], offset: number): number[] {
  const starts: number[] = [];
  let sinceReply = new Set<Message["type"]>();
  const reach = (length = 0) => {
    // A note can open a turn too, as when a job ends.
    if (length > 0 && (sinceReply.has("user") || !sinceReply.has("result"))) {
      starts.push(length);
    }
    sinceReply = new Set();
  };
  for (const message of messages) {
    if (message.type === "assistant") {
      reach(message.trace?.offset);
    } else {
      sinceReply.add(message.type);
    }
  }
  reach(offset);
  return starts.slice(-MOST_TURN_STARTS);
}
