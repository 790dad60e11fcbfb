import { mkdirSync, rmSync } from "node:fs";
import { type Workspace, confine } from "./confine.ts";
import type { Outcome } from "./outcome.ts";
import { changedFiles, createRepository, passes, succeeds } from "./repository.ts";
import type { Task } from "./task.ts";

/** It keeps one home and one project path for all its runs, so its prompt cache is as warm as a user's. */
export interface Agent {
  space: Workspace;
  /** Answers one prompt in a new process. */
  ask(prompt: string, options: { seed: number; resume: boolean; check?: string }): Promise<Outcome>;
}

export type Attempt = Awaited<ReturnType<typeof attempt>>;

/** Gives an agent one task in a new repository, and grades it however the run stopped. */
export async function attempt(agent: Agent, task: Task, seed: number) {
  const { cwd } = agent.space;
  const confined = offlineIn(agent.space);
  await startAfresh(task, cwd);
  if (!(await succeeds(task.solution, cwd, {}, confined))) {
    throw new Error(`The reference solution of ${task.name} did not run.`);
  }
  const needed = changedFiles(task, cwd);
  await startAfresh(task, cwd);
  const outcomes: Outcome[] = [];
  const started = performance.now();
  for (const [index, prompt] of task.prompts.entries()) {
    outcomes.push(
      await agent.ask(prompt, { seed: samplerSeed(task, seed), resume: index > 0, check: task.check }),
    );
  }
  const seconds = (performance.now() - started) / 1000;
  // Before the grader runs, which may build something.
  const wronglyChanged = changedFiles(task, cwd).filter((path) => !needed.includes(path));
  const total = (of: (outcome: Outcome) => number) => outcomes.reduce((sum, outcome) => sum + of(outcome), 0);
  return {
    task: task.name,
    seed,
    solved: await passes(task, cwd, outcomes.at(-1)?.answer ?? "", confined),
    wronglyChanged,
    seconds,
    cpuSeconds: total(({ cpuSeconds }) => cpuSeconds),
    steps: total(({ steps }) => steps),
    prefilled: total(({ prefilled }) => prefilled),
    generated: total(({ generated }) => generated),
    prefillSeconds: total(({ prefillSeconds }) => prefillSeconds),
    decodeSeconds: total(({ decodeSeconds }) => decodeSeconds),
    stop: outcomes.find(({ stop }) => stop !== "done")?.stop ?? "done",
    transcript: outcomes.flatMap(({ transcript }, index) => [`user: ${task.prompts[index]}`, ...transcript]),
  };
}

/** Whether the reference solution passes on this machine, which may lack a program that the task needs. */
export async function isSolvable(space: Workspace, task: Task): Promise<boolean> {
  await startAfresh(task, space.cwd);
  // A question's solution prints its answer.
  const solved = {
    ...task,
    grader: `{ ${task.solution}; } > "$TMPDIR/answer" && ANSWER="$TMPDIR/answer" && ${task.grader}`,
  };
  return passes(solved, space.cwd, "", offlineIn(space));
}

function offlineIn(space: Workspace) {
  return (command: string[]) => confine(space, command, { network: false });
}

async function startAfresh(task: Task, cwd: string): Promise<void> {
  rmSync(cwd, { recursive: true, force: true });
  mkdirSync(cwd);
  await createRepository(task, cwd);
}

/** With one seed for every task, the same random draw would open each reply, and they would fail together. */
function samplerSeed({ name }: Task, seed: number): number {
  return Bun.hash.murmur32v3(name, seed) >>> 1;
}
