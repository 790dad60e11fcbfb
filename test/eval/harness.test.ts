import { expect, test } from "bun:test";
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { attempt } from "../../src/features/eval/attempt.ts";
import { eventReader } from "../../src/features/eval/plank-events.ts";
import { report } from "./report.ts";
import { workspace } from "../support/plank.ts";
import { parseVariant } from "./agents/roster.ts";
import { Results } from "./results.ts";

const TASK = {
  name: "touch",
  files: { "a.txt": "a\n" },
  prompts: ["One", "Two"],
  grader: "test -f done",
  solution: "touch done",
};
const OUTCOME = {
  answer: "",
  stop: "done",
  steps: 1,
  prefilled: 10,
  generated: 5,
  cpuSeconds: 2,
  transcript: [],
};

test("an attempt adds up its prompts, and starts from a new repository", async () => {
  using space = workspace();
  const working = {
    space,
    async ask(_prompt, { resume }) {
      space.write("done", "");
      return { ...OUTCOME, stop: resume ? "done" : "loop" };
    },
  };
  const idle = { space, ask: async () => OUTCOME };
  expect(await attempt(working, TASK, 1)).toMatchObject({ solved: true, prefilled: 20, stop: "loop" });
  expect(await attempt(idle, TASK, 1)).toMatchObject({ solved: false, stop: "done" });
});

test("a file is wrongly changed if the solution leaves it alone, and the agent does not", async () => {
  using space = workspace();
  const files = { ".gitignore": "/built\n", "a.txt": "a", "b.txt": "b", "c.txt": "c" };
  async function ask() {
    for (const path of ["done", "a.txt", "new/file", "built/file"]) {
      space.write(path, "x");
    }
    space.write("c.txt", "c");
    rmSync(join(space.cwd, "b.txt"));
    rmSync(join(space.cwd, ".git"), { recursive: true });
    return OUTCOME;
  }
  const { wronglyChanged } = await attempt({ space, ask }, { ...TASK, files, prompts: ["One"] }, 1);
  expect(wronglyChanged).toEqual(["a.txt", "b.txt", "new/file"]);
});

test("an agent's name says what to switch off", () => {
  expect(parseVariant("plank+no-check+check.attempts=4+agent.guidance=off")).toEqual({
    family: "plank",
    settings: { "agent.guidance": "off", "check.attempts": 4 },
    checks: false,
  });
  expect(() => parseVariant("plank+nocheck")).toThrow('"nocheck" is neither');
});

test("a grader cannot write outside its scratch folder", async () => {
  using space = workspace();
  using other = workspace();
  const escaping = { ...TASK, grader: `touch ${other.cwd}/escaped` };
  expect((await attempt({ space, ask: async () => OUTCOME }, escaping, 1)).solved).toBe(false);
  expect(existsSync(join(other.cwd, "escaped"))).toBe(false);
});

test("text that plank held back until after the usage is its answer", () => {
  const outcome = { ...OUTCOME, transcript: [] };
  const read = eventReader();
  read({ type: "usage", prompt_tokens: 1, reused_tokens: 0, generated_tokens: 1 }, outcome);
  read({ type: "text", text: '{"port": 7342}' }, outcome);
  read({ type: "end", reason: "done" }, outcome);
  expect(outcome).toMatchObject({ answer: '{"port": 7342}', transcript: ['model: {"port": 7342}'] });
});

test("results outlive the run, and a changed task outdates only its own", () => {
  using space = workspace();
  new Results(space.cwd).add(TASK, { seed: 1 });
  const results = new Results(space.cwd);
  const found = [results.get(TASK, 1), results.get(TASK, 2), results.get({ ...TASK, prompts: ["Three"] }, 1)];
  expect(found).toEqual([{ seed: 1 }, undefined, undefined]);
});

test("failed runs count against the time per solved task", () => {
  const attempts = [
    { ...OUTCOME, seed: 2, solved: false, seconds: 30, wronglyChanged: ["a", "b"], stop: "loop" },
    { ...OUTCOME, seed: 1, solved: true, seconds: 4, wronglyChanged: [] },
    { ...OUTCOME, seed: 1, solved: true, seconds: 6, wronglyChanged: ["c"] },
  ];
  expect(report([{ tasks: "open", agent: "x", attempts }]).split("\n")[2]).toBe(
    "| open | x | 2 of 3 | 2, 0 | 3 | 40 | 20.0 | 2.0 | 30 | 15 | done 2, loop 1 |",
  );
});
