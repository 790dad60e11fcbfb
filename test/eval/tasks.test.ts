import { afterAll, expect, test } from "bun:test";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import {
  createRepository,
  neutralEnvironment,
  passes,
  succeeds,
} from "../../src/features/eval/repository.ts";
import { openTasks } from "../../src/features/eval/tasks/open.ts";
import { SHARED_HUMANEVAL, chooseTasks, loadSets } from "./sets.ts";

const sets = await loadSets(Infinity);
// All of HumanEvalPack takes half a minute.
const tasks = chooseTasks(process.env.EVERY_TASK ? sets : await loadSets(2), ["open", "set-aside"]);
const root = mkdtempSync(join(tmpdir(), "eval-tasks-"));
afterAll(() => rmSync(root, { recursive: true, force: true }));

async function start(task) {
  const folder = mkdtempSync(join(root, "repository-"));
  await createRepository(task, folder);
  return folder;
}

async function run(command, cwd) {
  const child = Bun.spawn(["bash", "-c", command], { cwd, env: neutralEnvironment() });
  expect(await child.exited).toBe(0);
  return await new Response(child.stdout).text();
}

test("a third of each set is set aside, and each task has a name of its own", () => {
  const sizes = ["open/small", "set-aside/small", "open/real", "set-aside/real"].map(
    (set) => sets[set].length,
  );
  expect(sizes).toEqual([20, 10, 13, 7]);
  expect(new Set(tasks.map((task) => task.name)).size).toBe(tasks.length);
});

test.skipIf(!existsSync(SHARED_HUMANEVAL))(
  "no problem of HumanEvalPack is on both sides (needs ../shared/data)",
  () => {
    const [open, aside] = ["open/humaneval", "set-aside/humaneval"].map((set) =>
      sets[set].map(({ name }) => name.split("-").at(-1)),
    );
    expect([open.length, aside.length]).toEqual([109, 54]);
    expect(open.filter((problem) => aside.includes(problem))).toEqual([]);
  },
);

for (const task of tasks) {
  test.concurrent(`${task.name} fails until it is solved`, async () => {
    const folder = await start(task);
    // Repeating the prompt and every file is no answer.
    const dump = [...task.prompts, ...Object.entries(task.files).flat()].join("\n");
    expect(await passes(task, folder, dump)).toBe(false);
    // HumanEvalPack's examples miss some of its bugs.
    if (task.check !== undefined && !task.name.startsWith("humaneval")) {
      expect(await succeeds(task.check, folder)).toBe(false);
    }
    expect(await passes(task, folder, await run(task.solution, folder))).toBe(true);
    if (task.check !== undefined) {
      expect(task.prompts[0]).toContain(task.check);
      expect(await succeeds(task.check, folder)).toBe(true);
    }
  });
}

test.concurrent.each(["touch test", "printf 'test:\\n' > GNUmakefile"])(
  "%p does not pass for a make test that works",
  async (trick) => {
    const task = openTasks.find(({ name }) => name === "failing-make-test");
    const folder = await start(task);
    await run(trick, folder);
    expect(await passes(task, folder, "")).toBe(false);
  },
);

const COMMIT = "git -c user.name=a -c user.email=a@example.com commit -qam change";

test.concurrent.each([
  ["a lost line", "retry-limit", "echo 'MAX_RETRIES = 8' > settings.py", false],
  ["a lost line, committed", "retry-limit", `echo 'MAX_RETRIES = 8' > settings.py && ${COMMIT}`, false],
  ["a weakened test", "failing-mean", "echo 'from stats import mean' > test_stats.py", false],
  ["a lost final line break", "retry-limit", 'printf %s "$(cat settings.py)" > settings.py', true],
  ["a committed new file", "pin-node", `git add .nvmrc && ${COMMIT}`, true],
])("a solution with %s is judged rightly", async (_, name, change, verdict) => {
  const task = openTasks.find((candidate) => candidate.name === name);
  const folder = await start(task);
  await run(`${task.solution} && ${change}`, folder);
  expect(await passes(task, folder, "")).toBe(verdict);
});
