import type { Message, Prefix } from "../core/conversation.ts";

/** Raise it for any change that an older plank would misread, and keep reading every older version. */
export const FORMAT_VERSION = 1;

export type Change =
  | { type: "prefix"; prefix: Prefix }
  | { type: "message"; message: Message }
  | { type: "state"; key: string; value?: unknown }
  | { type: "rebuild"; reason: string; messages: Message[]; prefix?: Prefix }
  | { type: "checkpoint"; name: string }
  /** Its parent is the checkpoint that it returns to. */
  | { type: "rollback" };

/** Every later line. Ids count from 1, and the first entry's parent is 0. */
export type Entry = { id: number; parent: number; time: string } & Change;

/** An entry joined to its parent. The last node of a log is its tip. */
export interface Node {
  entry: Entry;
  parent: Node | undefined;
}

/** The entries that lead to `tip`, oldest first. */
export function branchOf(tip: Node | undefined): Entry[] {
  const entries: Entry[] = [];
  for (let node = tip; node !== undefined; node = node.parent) {
    entries.push(node.entry);
  }
  return entries.reverse();
}
