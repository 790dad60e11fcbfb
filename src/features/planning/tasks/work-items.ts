import type { Conversation } from "../../../core/conversation.ts";
import { headWithin } from "../../../core/text.ts";
import { TaskList } from "./list.ts";

/** The list is logged whole at each change, and the parent has the full report anyway. */
const RESULT_TOKENS = 700;

/** The task list, as whoever delegates one of its entries needs it. */
export interface WorkItems {
  find(id: string): { text: string; blockedReason?: string; result?: string } | undefined;
  /** Does nothing if the entry has gone since. */
  link(id: string, result: string): void;
}

export function workItems(conversation: () => Conversation): WorkItems {
  return {
    find(id) {
      const task = new TaskList(conversation()).find(id);
      return task && { text: task.subject, blockedReason: task.blockedReason, result: task.result };
    },
    link(id, result) {
      const list = new TaskList(conversation());
      const head = headWithin(result, RESULT_TOKENS);
      if (list.find(id) !== undefined) {
        list.update(id, { result: head === result ? result : `${head}…` });
      }
    },
  };
}
