import { z } from "zod";
import { listingCommand } from "../../agent/commands.ts";
import type { Feature, Verdict } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import type { Conversation } from "../../core/conversation.ts";
import { MAIN_LANE } from "../../core/engine.ts";
import { Failure } from "../../core/failure.ts";
import { type JsonObject, isJsonObject } from "../../core/json.ts";
import { estimateTokens, flatLine, headWithin, plural } from "../../core/text.ts";
import { type Tool, declareTool, defineTool } from "../../core/tool.ts";
import type { Turn } from "../../core/turn.ts";
import keepGoing from "./keep-going.md" with { type: "text" };
import type { PlanMode } from "./plan-mode.ts";

const TASK = declareTool("task", {
  routine: true,
  aliases: "write_tasks update_plan todo_write",
  // With `merge: true` the list is partial, so setting it would drop the other tasks.
  translate: (key, value) => (key === "merge" && value === false ? {} : undefined),
});

const STATE_KEY = "tasks";
/** The whole list is logged at every change, so it has to stay small. */
const MOST_TASKS = 100;
/** A result is cut for the same reason. Whoever delegated the task has the full report anyway. */
const KEPT_RESULT_TOKENS = 700;
const SHOWN_RESULT_TOKENS = 50;
const STATUSES = ["pending", "in_progress", "blocked", "completed", "cancelled"] as const;

const storedTask = z.object({
  id: z.string(),
  subject: z.string(),
  status: z.enum(STATUSES),
  blockedReason: z.string().optional(),
  /** What the last subagent that worked on it reported. */
  result: z.string().optional(),
});
const storedList = z.object({ lastId: z.int(), tasks: z.array(storedTask) });

export type Task = z.output<typeof storedTask>;
type Draft = Partial<Task>;

/** How much of the window a reminder of the list may take. More could undo a compaction. */
const WINDOW_SHARE = 0.1;
const MOST_SHOWN_OPEN = 5;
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
  const shown = new WeakMap<Turn, string>();
  const show = () => formatTasks(new TaskList(host.conversation()).tasks);
  /** The list as the turn found it. A turn that leaves it alone may be about something else. */
  let atStart: string | undefined;

  /** Whatever the answer claims, the user sees what is left. A later stage may prolong the turn, so only news is shown. */
  function showOpen(turn: Turn, open: Task[], reason: string): void {
    const more = open.length > MOST_SHOWN_OPEN ? "\n/tasks shows the rest." : "";
    const lines = formatTasks(open.slice(0, MOST_SHOWN_OPEN)) + more;
    const text = `Stopped with ${plural(open.length, "task")} open${reason}:\n${lines}`;
    if (shown.get(turn) !== text) {
      shown.set(turn, text);
      turn.emit({ type: "notice", level: "warning", text });
    }
  }

  function goOn(turn: Turn): Verdict | undefined {
    const open = new TaskList(turn.conversation).open();
    const count = used.get(turn) ?? 0;
    const keepsGoing = host.settings["tasks.keepGoing"];
    if (open.length === 0 || mode.on || (!keepsGoing && show() === atStart)) {
      return undefined;
    }
    if (!keepsGoing || count >= host.settings["tasks.maxContinuations"]) {
      showOpen(turn, open, keepsGoing ? `, since tasks.maxContinuations is ${count}` : "");
      return undefined;
    }
    used.set(turn, count + 1);
    return { note: `${keepGoing}${headWithin(formatTasks(open), turn.contextWindow * WINDOW_SHARE)}` };
  }

  return {
    stage: "tasks",
    tools: [taskTool(mode)],
    commands: [
      listingCommand("tasks", "Show the model's task list", "To change the list, ask the model.", show),
    ],
    async beforeTurn({ lane }) {
      if (lane === MAIN_LANE) {
        atStart = show();
      }
    },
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

function taskTool(mode: PlanMode): Tool {
  const tool = defineTool({
    name: TASK,
    description: "Keep a todo list for work of several steps. It survives compaction.",
    args,
    example: { op: "add", subject: "Write the parser" },
    effects: () => [],
    async run(call, { turn }) {
      const list = new TaskList(turn.conversation);
      const before = list.tasks;
      const text = apply(list, call, mode);
      return { text, checklist: Bun.deepEquals(before, list.tasks) ? undefined : list.tasks };
    },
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

/** The tasks of one conversation. Each change is in its log before the method returns. */
export class TaskList {
  readonly #conversation: Conversation;
  #tasks: Task[];
  /** Numbers are never used twice, so a late result cannot land on another task. */
  #lastId: number;

  constructor(conversation: Conversation) {
    const state = conversation.state(STATE_KEY);
    const stored = state === undefined ? undefined : storedList.safeParse(state).data;
    this.#conversation = conversation;
    this.#tasks = stored?.tasks ?? [];
    this.#lastId = stored?.lastId ?? 0;
  }

  get tasks(): readonly Task[] {
    return this.#tasks;
  }

  open(): Task[] {
    return this.#tasks.filter(({ status }) => status !== "completed" && status !== "cancelled");
  }

  find(id: string | undefined): Task | undefined {
    return id === undefined ? undefined : this.#tasks.find((task) => task.id === plainId(id));
  }

  /** A new task always gets a number of ours. */
  add(drafts: Draft[]): Task[] {
    const added = drafts.map((draft) => this.#create({ ...draft, id: undefined }));
    this.#save([...this.#tasks, ...added]);
    return added;
  }

  update(id: string, draft: Draft): Task {
    const task = this.find(id);
    if (task === undefined) {
      const ids = this.#tasks.map((other) => other.id).join(", ");
      const advice = ids === "" ? "The list is empty; use op add." : `The ids are: ${ids}.`;
      throw new Failure(`there is no task ${JSON.stringify(id)}. ${advice}`);
    }
    const changed = revise(task, draft);
    this.#save(this.#tasks.map((other) => (other === task ? changed : other)));
    return changed;
  }

  /** Keeps what a subagent reported. Does nothing if the task has gone since. */
  recordResult(id: string, result: string): void {
    if (this.find(id) !== undefined) {
      this.update(id, { result: shortened(result, KEPT_RESULT_TOKENS) });
    }
  }

  /** An entry with a known id or subject stays the same task, and keeps what it does not restate. */
  replace(drafts: Draft[]): void {
    const named = drafts.flatMap(({ id }) => (id === undefined ? [] : plainId(id)));
    const repeated = named.find((id, index) => named.indexOf(id) !== index);
    if (repeated !== undefined) {
      throw new Failure(`two entries have the id ${repeated}. Give each its own, or none.`);
    }
    const unclaimed = this.#tasks.filter(({ id }) => !named.includes(id));
    const claim = ({ subject }: Draft) => {
      const index = unclaimed.findIndex((task) => task.subject === subject);
      return index < 0 ? undefined : unclaimed.splice(index, 1)[0];
    };
    this.#lastId = Math.max(this.#lastId, ...named.filter((id) => /^\d{1,9}$/.test(id)).map(Number));
    const tasks = drafts.map((draft) => {
      const known = draft.id === undefined ? claim(draft) : this.find(draft.id);
      return known === undefined ? this.#create(draft) : revise(known, draft);
    });
    this.#save(tasks);
  }

  #create(draft: Draft): Task {
    if (draft.subject === undefined) {
      throw new Failure("a new task needs a subject.");
    }
    const id = draft.id === undefined ? String(++this.#lastId) : plainId(draft.id);
    return revise({ id, subject: draft.subject, status: "pending" }, draft);
  }

  #save(tasks: Task[]): void {
    if (tasks.length > MOST_TASKS) {
      throw new Failure(`the list holds at most ${MOST_TASKS} tasks. Use op set to keep only the open ones.`);
    }
    this.#tasks = tasks;
    this.#conversation.setState(STATE_KEY, { lastId: this.#lastId, tasks });
  }
}

function plainId(id: string): string {
  return id.trim().replace(/^#(?=.)/, "");
}

function revise(task: Task, draft: Draft): Task {
  const status = draft.status ?? (draft.blockedReason === undefined ? task.status : "blocked");
  return {
    id: task.id,
    subject: draft.subject ?? task.subject,
    status,
    blockedReason: status === "blocked" ? (draft.blockedReason ?? task.blockedReason) : undefined,
    result: draft.result ?? task.result,
  };
}

function formatTask({ id, status, subject, blockedReason, result }: Task): string {
  const reason = blockedReason === undefined ? "" : ` (blocked by: ${blockedReason})`;
  const outcome =
    result === undefined ? "" : `\n   result: ${shortened(flatLine(result), SHOWN_RESULT_TOKENS)}`;
  return `${id}. [${status}] ${subject}${reason}${outcome}`;
}

function formatTasks(tasks: readonly Task[]): string {
  return tasks.map(formatTask).join("\n") || "There are no tasks.";
}

/** The whole list if it fits in `tokens`, or else as much of its open part as does. */
function formatWithin(list: TaskList, tokens: number): string {
  const whole = formatTasks(list.tasks);
  if (estimateTokens(whole) <= tokens) {
    return whole;
  }
  const head = headWithin(list.open().map(formatTask).join("\n"), tokens);
  return `${head}\n(Not all is shown. task with op list gives the rest.)`.trim();
}

/** Finished tasks out of all, as in `2/5`. */
function formatCount(list: TaskList): string {
  return `${list.tasks.length - list.open().length}/${list.tasks.length}`;
}

function shortened(text: string, tokens: number): string {
  const head = headWithin(text, tokens);
  return head === text ? text : `${head}…`;
}
