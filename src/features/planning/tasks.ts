import { z } from "zod";
import type { Feature, Verdict } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import { MAIN_LANE } from "../../core/engine.ts";
import { Failure, UsageError } from "../../core/failure.ts";
import { type JsonObject, isJsonObject } from "../../core/json.ts";
import { flatLine, headWithin, plural } from "../../core/text.ts";
import { type Tool, declareTool, defineTool } from "../../core/tool.ts";
import type { SlashCommand, Turn } from "../../core/turn.ts";
import keepGoing from "./keep-going.md" with { type: "text" };
import type { PlanMode } from "./plan-mode.ts";
import {
  type Draft,
  MOST_TASKS,
  STATUSES,
  TaskList,
  formatCount,
  formatTask,
  formatTasks,
  formatWithin,
} from "./task-list.ts";

const TASK = declareTool("task", {
  routine: true,
  aliases: "write_tasks update_plan todo_write",
  // With `merge: true` the list is partial, so setting it would drop the other tasks.
  translate: (key, value) => (key === "merge" && value === false ? {} : undefined),
});

/** How much of the window a reminder of the list may take. More could undo a compaction. */
const WINDOW_SHARE = 0.1;
const MOST_CHARACTERS = 500;
const MOST_ID_CHARACTERS = 40;
const OTHER_STATUSES = new Map([
  ["done", "completed"],
  ["complete", "completed"],
  ["canceled", "cancelled"],
  ["todo", "pending"],
]);

const status = z.preprocess((value) => {
  const word = typeof value === "string" ? flatLine(value).toLowerCase().replace(/[ -]/, "_") : "";
  return OTHER_STATUSES.get(word) ?? (word || undefined);
}, z.enum(STATUSES).optional());

const fields = z.object({
  id: z.string().max(MOST_ID_CHARACTERS).optional(),
  subject: z.string().max(MOST_CHARACTERS).optional(),
  status: status.optional(),
  blocked_reason: z.string().max(MOST_CHARACTERS).optional(),
});

/** Other agents' checklists hold plain texts, or objects with another name for the text. */
const entry = z.preprocess((value) => {
  if (!isJsonObject(value)) {
    return typeof value === "string" ? { subject: value } : value;
  }
  const { subject, text, step, content, title, task, description } = value;
  return { ...value, subject: subject ?? text ?? step ?? content ?? title ?? task ?? description };
}, fields);

const args = z.object({
  op: z.enum(["add", "update", "list", "clear", "set"]),
  ...fields.shape,
  tasks: z.array(entry).max(MOST_TASKS).optional().describe("Several to add, or the whole list to set"),
  clear: z.boolean().optional().describe("Lets an empty list be set"),
});

export function tasksStage(host: Host, mode: PlanMode): Feature {
  const used = new WeakMap<Turn, number>();

  function goOn(turn: Turn): Verdict | undefined {
    const open = new TaskList(turn.conversation).open();
    const count = used.get(turn) ?? 0;
    if (open.length === 0 || !host.settings["tasks.keepGoing"] || mode.on) {
      return undefined;
    }
    if (count >= host.settings["tasks.maxContinuations"]) {
      const text = `Stopped with ${plural(open.length, "task")} open: tasks.maxContinuations is ${count}.`;
      turn.emit({ type: "notice", level: "warning", text });
      return undefined;
    }
    used.set(turn, count + 1);
    return { note: `${keepGoing}${headWithin(formatTasks(open), turn.contextWindow * WINDOW_SHARE)}` };
  }

  return {
    stage: "tasks",
    tools: [taskTool(mode)],
    commands: [tasksCommand(host)],
    afterStep: async (reply, turn) =>
      turn.lane === MAIN_LANE && reply.calls.length === 0 ? goOn(turn) : undefined,
    survivesCompaction({ conversation, contextWindow }) {
      const list = new TaskList(conversation);
      const text = `Your task list:\n${formatWithin(list, contextWindow * WINDOW_SHARE)}`;
      return list.tasks.length > 0 ? text : undefined;
    },
    status() {
      const list = new TaskList(host.conversation());
      return list.tasks.length > 0 ? `tasks ${formatCount(list)}` : undefined;
    },
  };
}

function tasksCommand(host: Host): SlashCommand {
  return {
    name: "tasks",
    summary: "Show the model's task list",
    immediate: true,
    async run(argument) {
      if (argument !== "") {
        throw new UsageError("/tasks takes no arguments. To change the list, ask the model.");
      }
      return formatTasks(new TaskList(host.conversation()).tasks);
    },
  };
}

function taskTool(mode: PlanMode): Tool {
  const tool = defineTool({
    name: TASK,
    description: "Keep a todo list for work of several steps. It survives compaction.",
    args,
    example: { op: "add", subject: "Write the parser" },
    effects: () => [],
    run: async (call, { turn }) => ({ text: apply(new TaskList(turn.conversation), call, mode) }),
  });
  return { ...tool, bind: (input) => tool.bind({ ...impliedOp(input), ...input }) };
}

/** `write_tasks` sends the whole list or `clear`, and no `op`. */
function impliedOp(input: JsonObject): JsonObject {
  if ("tasks" in input) {
    return { op: "set" };
  }
  return input.clear === true ? { op: "clear" } : {};
}

function apply(list: TaskList, call: z.output<typeof args>, mode: PlanMode): string {
  const drafts = call.tasks?.map(toDraft);
  switch (call.op) {
    case "add":
      return `Added:\n${formatTasks(list.add(drafts?.length ? drafts : [toDraft(call)]))}`;
    case "update":
      return update(list, toDraft(call));
    case "set":
      if (drafts === undefined) {
        throw new Failure("op set needs tasks, the whole list. To change one task, use op update.");
      }
      if (drafts.length === 0 && !call.clear && mode.approved !== undefined) {
        throw new Failure("an approved plan is under way, so an empty list is refused. Use op clear.");
      }
      list.replace(drafts);
      return formatTasks(list.tasks);
    case "clear":
      if (toDraft(call).id !== undefined) {
        throw new Failure("op clear removes every task. To drop one, update its status to cancelled.");
      }
      list.replace([]);
      return "The list is cleared.";
    default:
      return formatTasks(list.tasks);
  }
}

function update(list: TaskList, { id, ...changes }: Draft): string {
  if (id === undefined || Object.values(changes).every((value) => value === undefined)) {
    throw new Failure(
      "op update needs an id, and a status, subject or blocked_reason. op list shows the ids.",
    );
  }
  return `${formatTask(list.update(id, changes))}\n${formatCount(list)} finished.`;
}

/** Models fill arguments that they do not need with empty text. */
function toDraft(given: z.output<typeof fields>): Draft {
  const line = (text = "") => flatLine(text) || undefined;
  return {
    id: line(given.id),
    subject: line(given.subject),
    status: given.status,
    blockedReason: line(given.blocked_reason),
  };
}
