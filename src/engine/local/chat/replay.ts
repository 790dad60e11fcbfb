import type { AssistantMessage, Message } from "../../../core/conversation.ts";
import type { Effort } from "./effort.ts";

/** A reply that stands in the replayed tokens just as it was sampled. */
export interface Link {
  /** Its place among the messages. */
  index: number;
  /** The length of the prompt that it answered. */
  start: number;
  effort: Effort;
  reasoned: boolean;
}

export interface Replay {
  /** The traced reply that new messages follow. */
  index: number;
  tokens: number[];
  openingEffort: Effort;
  links: Link[];
}

/** The tokens up to the end of the last reply whose traces, under `key`, reach back to the prompt's start. */
export function replayTraces(messages: readonly Message[], key: string): Replay | undefined {
  let replay: Replay | undefined;
  for (const [index, message] of messages.entries()) {
    if (message.type === "assistant" && message.trace?.key === key) {
      replay = extend(replay, message, index);
    }
  }
  return replay;
}

function extend(before: Replay | undefined, { trace, thinking }: AssistantMessage, index: number) {
  const replay = trace?.offset === 0 ? { index, tokens: [], openingEffort: trace.effort, links: [] } : before;
  if (trace === undefined || replay?.tokens.length !== (trace.cutFrom ?? trace.offset)) {
    return before;
  }
  const { tokens, links }: Replay = replay;
  const { offset, framed, sampled, effort, cutFrom } = trace;
  tokens.length = offset;
  for (const token of framed.concat(sampled)) {
    tokens.push(token);
  }
  const standing = cutFrom === undefined ? links : links.filter(({ start }) => start < offset);
  standing.push({ index, start: offset + framed.length, effort, reasoned: thinking.trim() !== "" });
  return { ...replay, index, links: standing };
}
