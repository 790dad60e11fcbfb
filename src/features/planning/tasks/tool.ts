import { z } from "zod";
import { Failure } from "../../../core/failure.ts";
import { type JsonObject, isJsonObject } from "../../../core/json.ts";
import { flatLine } from "../../../core/text.ts";
import { type Tool, declareTool, defineTool } from "../../../core/tool.ts";
import { formatCount, formatTask, formatTasks } from "./format.ts";
import { type Draft, MOST_TASKS, STATUSES, TaskList } from "./list.ts";

const TASK = declareTool("task", {
  aliases: "write_tasks update_plan todo_write",
  // With `merge: true` the list is partial, so setting it would drop the other tasks.
  translate: (key, value) => (key === "merge" && value === false ? {} : undefined),
});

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

export function taskTool(followsPlan: () => boolean): Tool {
  const tool = defineTool({
    name: TASK,
    description: "Keep a todo list for work of several steps. It survives compaction.",
    args,
    example: { op: "add", subject: "Write the parser" },
    effects: () => [],
    run: async (call, { turn }) => ({ text: apply(new TaskList(turn.conversation), call, followsPlan) }),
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

function apply(list: TaskList, call: z.output<typeof args>, followsPlan: () => boolean): string {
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
      if (drafts.length === 0 && !call.clear && followsPlan()) {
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
