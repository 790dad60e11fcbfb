import { z } from "zod";
import type { Conversation } from "../../core/conversation.ts";
import { Failure } from "../../core/failure.ts";
import { estimateTokens, flatLine, headWithin } from "../../core/text.ts";

const STATE_KEY = "tasks";
/** The whole list is logged at every change, so it has to stay small. */
export const MOST_TASKS = 100;
/** A result is cut for the same reason. Whoever delegated the task has the full report anyway. */
const KEPT_RESULT_TOKENS = 700;
const SHOWN_RESULT_TOKENS = 50;
export const STATUSES = ["pending", "in_progress", "blocked", "completed", "cancelled"] as const;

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
export type Draft = Partial<Task>;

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

export function formatTask({ id, status, subject, blockedReason, result }: Task): string {
  const reason = blockedReason === undefined ? "" : ` (blocked by: ${blockedReason})`;
  const outcome =
    result === undefined ? "" : `\n   result: ${shortened(flatLine(result), SHOWN_RESULT_TOKENS)}`;
  return `${id}. [${status}] ${subject}${reason}${outcome}`;
}

export function formatTasks(tasks: readonly Task[]): string {
  return tasks.map(formatTask).join("\n") || "There are no tasks.";
}

/** The whole list if it fits in `tokens`, or else as much of its open part as does. */
export function formatWithin(list: TaskList, tokens: number): string {
  const whole = formatTasks(list.tasks);
  if (estimateTokens(whole) <= tokens) {
    return whole;
  }
  const head = headWithin(list.open().map(formatTask).join("\n"), tokens);
  return `${head}\n(Not all is shown. task with op list gives the rest.)`.trim();
}

/** Finished tasks out of all, as in `2/5`. */
export function formatCount(list: TaskList): string {
  return `${list.tasks.length - list.open().length}/${list.tasks.length}`;
}

function shortened(text: string, tokens: number): string {
  const head = headWithin(text, tokens);
  return head === text ? text : `${head}…`;
}
