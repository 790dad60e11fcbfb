import { estimateTokens, flatLine, headWithin } from "../../../core/text.ts";
import type { Task, TaskList } from "./list.ts";

const RESULT_TOKENS = 50;

export function formatTask({ id, status, subject, blockedReason, result }: Task): string {
  const reason = blockedReason === undefined ? "" : ` (blocked by: ${blockedReason})`;
  return `${id}. [${status}] ${subject}${reason}${result === undefined ? "" : formatResult(result)}`;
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

function formatResult(result: string): string {
  const line = flatLine(result);
  const head = headWithin(line, RESULT_TOKENS);
  return `\n   result: ${head}${head === line ? "" : "…"}`;
}
