import type { Feature, Verdict } from "../../../agent/feature.ts";
import type { Conversation } from "../../../core/conversation.ts";
import { MAIN_LANE } from "../../../core/engine.ts";
import { UsageError } from "../../../core/failure.ts";
import { headWithin, plural } from "../../../core/text.ts";
import type { SlashCommand, Turn } from "../../../core/turn.ts";
import { formatCount, formatTasks, formatWithin } from "./format.ts";
import keepGoing from "./keep-going.md" with { type: "text" };
import { TaskList } from "./list.ts";
import { taskTool } from "./tool.ts";

/** How much of the window a reminder of the list may take. More could undo a compaction. */
const WINDOW_SHARE = 0.1;

export interface TaskParts {
  conversation(): Conversation;
  /** How often in one turn the model may be told to go on. */
  continuations(): number;
  /** Whether the user has approved a plan that is still in force. */
  followsPlan(): boolean;
}

export function tasksFeature(parts: TaskParts): Feature {
  const used = new WeakMap<Turn, number>();

  function goOn(turn: Turn): Verdict | undefined {
    const open = new TaskList(turn.conversation).open();
    const count = used.get(turn) ?? 0;
    if (open.length === 0 || parts.continuations() === 0) {
      return undefined;
    }
    if (count >= parts.continuations()) {
      const text = `Stopped with ${plural(open.length, "task")} open: tasks.maxContinuations is ${count}.`;
      turn.emit({ type: "notice", level: "warning", text });
      return undefined;
    }
    used.set(turn, count + 1);
    return { note: `${keepGoing}${headWithin(formatTasks(open), turn.contextWindow * WINDOW_SHARE)}` };
  }

  return {
    stage: "tasks",
    tools: [taskTool(() => parts.followsPlan())],
    commands: [tasksCommand(parts)],
    afterStep: async (reply, turn) =>
      turn.lane === MAIN_LANE && reply.calls.length === 0 ? goOn(turn) : undefined,
    survivesCompaction({ conversation, contextWindow }) {
      const list = new TaskList(conversation);
      const text = `Your task list:\n${formatWithin(list, contextWindow * WINDOW_SHARE)}`;
      return list.tasks.length > 0 ? text : undefined;
    },
    status() {
      const list = new TaskList(parts.conversation());
      return list.tasks.length > 0 ? `tasks ${formatCount(list)}` : undefined;
    },
  };
}

function tasksCommand(parts: TaskParts): SlashCommand {
  return {
    name: "tasks",
    summary: "Show the model's task list",
    immediate: true,
    async run(argument) {
      if (argument !== "") {
        throw new UsageError("/tasks takes no arguments. To change the list, ask the model.");
      }
      return formatTasks(new TaskList(parts.conversation()).tasks);
    },
  };
}
