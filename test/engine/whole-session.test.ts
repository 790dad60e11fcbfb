import { expect, test } from "bun:test";
import { cue, reciter, sayer } from "../models/reciter.ts";
import { WITH_SESSION_NOTE, runJson, workspace } from "../support/plank.ts";

const say = sayer("qwen3.5");
const SCRIPT = [
  say("", ["read", { path: "app.py" }]),
  say("", ["ExitPlanMode", { plan: "1. Raise the limit.\n2. Run it." }]),
  say("", ["edit", { new: "limit = 20", old: "limit = 10", path: "app.py" }]),
  say("", ["bash", { command: "grep -c 20 app.py && seq 400" }]),
  say("", ["use_tool", { name: "agent", arguments: { task: "Check the limit." } }]),
  say("The limit is raised."),
  cue("You are now a subagent"),
  say("", ["search", { query: "limit" }]),
  say("It is twenty."),
  cue("The context is being compacted"),
  say("Goal: raise the limit. Done: app.py has twenty. Pending: nothing."),
  cue("Anything left"),
  say("Nothing is left."),
  say("Still twenty."),
];

/** How many tokens of each step's prompt had been read or written before, and were read again. */
const reread = (steps) =>
  steps
    .slice(1)
    .map((step, index) => steps[index].prompt_tokens + steps[index].generated_tokens - step.reused_tokens);

test("a session plans, edits, runs, delegates, compacts and resumes, and reads only what is new", async () => {
  using space = workspace({ "app.py": "limit = 10\n" });
  const flags = ["-m", await reciter("qwen3.5", SCRIPT), "-t", "1"];
  const options = {
    env: { ...WITH_SESSION_NOTE.env, PLANK_AGENT_GUIDANCE: "off", PLANK_CONTEXT_PROMPT: "full" },
  };
  const prompts = ["Plan a higher limit", "/plan off", "Do it", "/compact", "Anything left?"];
  const first = await runJson(space, [...flags, "--plan"], prompts, options);
  const resumed = await runJson(space, [...flags, "--continue"], ["And now?"], options);

  expect(first.results.map(({ name, ok }) => [name, ok])).toEqual(
    ["read", "ExitPlanMode", "edit", "bash", "agent"].map((name) => [name, true]),
  );
  expect(first.results.at(-1).text).toContain("It is twenty.");
  expect([space.read("app.py"), resumed.text]).toEqual(["limit = 20\n", "Still twenty."]);
  const lane = (name) => first.usage.filter((step) => step.lane === name);
  const [before, after] = [lane("main").slice(0, -1), lane("main").at(-1)];
  expect(reread([...before, ...lane("compaction")])).toEqual([0, 0, 0, 0, 0, 0]);
  expect(reread(lane("agent-1"))).toEqual([0]);
  expect(reread([after, ...resumed.usage])).toEqual([0]);
  // A subagent and the compacted conversation both start from the prefix, which is most of the first prompt.
  const least = before[0].prompt_tokens * 0.85;
  expect(Math.min(lane("agent-1")[0].reused_tokens, after.reused_tokens)).toBeGreaterThan(least);
});
