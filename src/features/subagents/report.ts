import { estimateTokens, headWithin, listSome } from "../../core/text.ts";
import type { Subagent } from "./subagent.ts";

const MOST_TASK_CHARACTERS = 500;
const MOST_FILES = 100;

function heading({ id, assignment, status, activity }: Subagent): string {
  const name = assignment.name === undefined ? "" : ` name=${assignment.name}`;
  return `agent=${id}${name} status=${status} turns=${activity.turns} tokens=${activity.tokens}`;
}

function changedFiles({ activity }: Subagent): string | false {
  const files = [...activity.changedFiles];
  return files.length > 0 && `files_changed: ${listSome(files, MOST_FILES)}`;
}

function joinLines(lines: (string | false | undefined)[]): string {
  return lines.filter(Boolean).join("\n").toWellFormed();
}

/** Where a subagent stands, without its report. */
function describeAgent(agent: Subagent, taskCharacters: number): string {
  const task = `task: ${agent.assignment.task.slice(0, taskCharacters).replaceAll(/\s+/g, " ")}`;
  const doing = agent.status === "running" && `doing: ${agent.activity.doing}`;
  return joinLines([heading(agent), task, doing, changedFiles(agent)]);
}

export function describeAll(agents: Subagent[]): string[] {
  return agents.map((agent) => describeAgent(agent, MOST_TASK_CHARACTERS));
}

export function resultOf({ result, status, busy }: Subagent): string {
  const { text, validated, problem, remarks } = result;
  const report = status === "completed" || text === "" ? text : `Its last words: ${text}`;
  const body = validated === undefined ? report : `validated_result: ${validated}`;
  return busy ? "" : joinLines([problem && `error: ${problem}`, ...remarks, body]);
}

/** For the caller of `agent`, who knows the task. */
export function reportOne(agent: Subagent): string {
  return joinLines([heading(agent), changedFiles(agent), resultOf(agent)]);
}

/** Short reports leave their room to the long ones, and no agent's status is ever cut. */
export function reportAll(agents: Subagent[], tokens: number): string {
  const taskCharacters = Math.min(MOST_TASK_CHARACTERS, Math.max(20, tokens / agents.length / 2));
  const entries = agents.map((agent) => ({
    head: describeAgent(agent, taskCharacters),
    body: resultOf(agent),
  }));
  let room = tokens - entries.reduce((sum, { head }) => sum + estimateTokens(head) + 1, 0);
  const bySize = entries.toSorted((left, right) => left.body.length - right.body.length);
  for (const [index, entry] of bySize.entries()) {
    entry.body = shortened(entry.body, room / (entries.length - index));
    room -= estimateTokens(entry.body);
  }
  return entries.map(({ head, body }) => joinLines([head, body])).join("\n\n");
}

function shortened(body: string, tokens: number): string {
  const marker = "\n[cut; wait_agent on this one gives all]";
  const fits = estimateTokens(body) <= Math.max(tokens, estimateTokens(marker));
  return fits ? body : headWithin(body, tokens - estimateTokens(marker)) + marker;
}
