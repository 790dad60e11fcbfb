import { expect, test } from "bun:test";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { workspace } from "../support/plank.ts";
import { eventReader } from "./agents/plank.ts";
import { attempt } from "./attempt.ts";
import { report } from "./report.ts";
import { Results } from "./results.ts";

const TASK = { name: "touch", files: { "a.txt": "a\n" }, prompts: ["One", "Two"], check: "test -f done" };
const OUTCOME = { answer: "", stop: "done", steps: 1, prefilled: 10, generated: 5, transcript: [] };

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

test("a check cannot write outside its scratch folder", async () => {
  using space = workspace();
  using other = workspace();
  const escaping = { ...TASK, check: `touch ${other.cwd}/escaped` };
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

test("results outlive the run, apart from one that was cut short", () => {
  using space = workspace();
  new Results(space.cwd).add({ task: "a", seed: 1 });
  writeFileSync(join(space.cwd, "a.2.partial"), '{"task": "a", "se');
  const results = new Results(space.cwd);
  expect([results.has("a", 1), results.has("a", 2)]).toEqual([true, false]);
});

test("failed runs count against the time per solved task", () => {
  const attempts = [
    { ...OUTCOME, seed: 2, solved: false, seconds: 30, stop: "loop" },
    { ...OUTCOME, seed: 1, solved: true, seconds: 4 },
    { ...OUTCOME, seed: 1, solved: true, seconds: 6 },
  ];
  expect(report([{ tasks: "open", agent: "x", attempts }]).split("\n")[2]).toBe(
    "| open | x | 2 of 3 | 2, 0 | 40 | 20.0 | 30 | 15 | done 2, loop 1 |",
  );
});
