import { existsSync } from "node:fs";
import { join } from "node:path";
import { readHumanEval } from "../../src/features/eval/humaneval.ts";
import type { Task } from "../../src/features/eval/task.ts";
import { openTasks } from "../../src/features/eval/tasks/open.ts";
import { realTasks } from "./tasks/real.ts";
import { setAsideTasks } from "./tasks/set-aside.ts";

export const SHARED_HUMANEVAL = join(import.meta.dir, "../../../shared/data/humanevalfix-even.jsonl");

const problemOf = ({ name }: Task) => Number(name.split("-").at(-1));

/** Both languages of a problem fall on the same side. The order is shuffled once, so that any first few are a fair sample. */
export function splitHumanEval(tasks: Task[]) {
  const rank = (task) => Bun.hash.murmur32v3(`${problemOf(task)}`);
  const shuffled = tasks.toSorted((left, right) => rank(left) - rank(right));
  return Object.groupBy(shuffled, (task) => (problemOf(task) % 3 === 1 ? "set-aside" : "open"));
}

/** Every set, by a name such as `open/real`. `sample` is the most tasks in each set of HumanEvalPack's. */
export async function loadSets(sample: number): Promise<Record<string, Task[]>> {
  const real = Object.groupBy(await realTasks(), (_, index) => (index % 3 === 0 ? "set-aside" : "open"));
  const humanEval = splitHumanEval(findHumanEval());
  const small = { open: openTasks, "set-aside": setAsideTasks };
  return Object.fromEntries(
    ["open", "set-aside"].flatMap((side) => [
      [`${side}/small`, small[side]],
      [`${side}/real`, real[side]],
      [`${side}/humaneval`, humanEval[side]?.slice(0, sample) ?? []],
    ]),
  );
}

function findHumanEval(): Task[] {
  if (process.env.HUMANEVAL || existsSync(SHARED_HUMANEVAL)) {
    return readHumanEval(process.env.HUMANEVAL || SHARED_HUMANEVAL);
  }
  console.error(
    `HumanEvalPack is skipped: there is no ${SHARED_HUMANEVAL}, and HUMANEVAL names no other file.`,
  );
  return [];
}

/** A word names a set, one half of a set's name, or a task. */
export function chooseTasks(sets: Record<string, Task[]>, words: string[]): Task[] {
  const chosen = words.flatMap((word) => {
    const named = Object.keys(sets).filter((set) => set === word || set.split("/").includes(word));
    const task = Object.values(sets)
      .flat()
      .find(({ name }) => name === word);
    if (named.length === 0 && task === undefined) {
      throw new Error(
        `TASKS has "${word}". It takes a task's name, or all or half of: ${Object.keys(sets).join(", ")}.`,
      );
    }
    return task ?? named.flatMap((set) => sets[set]);
  });
  return [...new Set(chosen)];
}
