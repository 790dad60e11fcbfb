import { mkdirSync, rmSync } from "node:fs";
import type { Agent } from "./agents/agent.ts";
import { confine } from "./confine.ts";
import { createRepository, passes } from "./repository.ts";
import type { Task } from "./task.ts";

export type Attempt = Awaited<ReturnType<typeof attempt>>;

/** Gives an agent one task in a new repository, and grades it however the run stopped. */
export async function attempt(agent: Agent, task: Task, seed: number) {
  const { cwd } = agent.space;
  rmSync(cwd, { recursive: true, force: true });
  mkdirSync(cwd);
  await createRepository(task, cwd);
  const outcomes = [];
  const started = performance.now();
  for (const [index, prompt] of task.prompts.entries()) {
    outcomes.push(await agent.ask(prompt, { seed: samplerSeed(task, seed), resume: index > 0 }));
  }
  const seconds = (performance.now() - started) / 1000;
  const total = (key) => outcomes.reduce((sum, outcome) => sum + outcome[key], 0);
  return {
    task: task.name,
    seed,
    solved: await passes(task, cwd, outcomes.at(-1).answer, (check) =>
      confine(agent.space, check, { network: false }),
    ),
    seconds,
    steps: total("steps"),
    prefilled: total("prefilled"),
    generated: total("generated"),
    stop: outcomes.find(({ stop }) => stop !== "done")?.stop ?? "done",
    transcript: outcomes.flatMap(({ transcript }, index) => [`user: ${task.prompts[index]}`, ...transcript]),
  };
}

/** With one seed for every task, the same random draw would open each reply, and they would fail together. */
function samplerSeed({ name }: Task, seed: number): number {
  return Bun.hash.murmur32v3(name, seed) >>> 1;
}
