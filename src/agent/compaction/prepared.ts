import type { Conversation, Message } from "../../core/conversation.ts";
import { carried } from "./layout.ts";

/** A smaller conversation that is not yet in use. */
export interface Rebuild {
  reason: "compaction" | "microcompaction";
  messages: Message[];
  /** The files whose text it holds afresh. */
  shownAgain: string[];
}

/** What was made of `basis` while idle, which is nothing if the model gave no usable summary. */
export const prepared = new WeakMap<Conversation, { basis: readonly Message[]; rebuild?: Rebuild }>();

/** Whether work ahead has been done on an opening of `messages`. A rollback or a rebuild undoes it. */
export function isPrepared(conversation: Conversation, messages: readonly Message[]): boolean {
  return prepared.get(conversation)?.basis.every((message, index) => message === messages[index]) ?? false;
}

/** What was prepared, followed by all that `messages` have gained since. */
export function extended(conversation: Conversation, messages: readonly Message[]): Rebuild | undefined {
  const { basis = [], rebuild } = prepared.get(conversation) ?? {};
  return rebuild && isPrepared(conversation, messages)
    ? { ...rebuild, messages: [...rebuild.messages, ...messages.slice(basis.length).map(carried)] }
    : undefined;
}
