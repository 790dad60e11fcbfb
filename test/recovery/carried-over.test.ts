import { expect, test } from "bun:test";
import { team } from "../subagents/support.ts";
import { call } from "../support/scripted-server.ts";

const delegate = call("Task", { description: "Look", prompt: "ALPHA", subagent_type: "general-purpose" });

test("Task starts a subagent, and task is still the checklist", async () => {
  using rig = team({ main: [delegate, call("task", { op: "list" })], ALPHA: "Found." });
  const { results } = await rig.run();
  expect(results.map(({ name }) => name)).toEqual(["agent", "task"]);
  expect(results[0].text).toMatch(/status=completed.*\nFound\.$/);
});

test("task with a prompt starts a subagent too", async () => {
  const lowerCase = call("task", { description: "Look", prompt: "ALPHA", subagent_type: "general" });
  using rig = team({ main: [lowerCase], ALPHA: "Found." });
  const { results } = await rig.run();
  expect(results).toMatchObject([{ name: "agent", text: expect.stringMatching(/\nFound\.$/) }]);
});

test("a rule that denies Task stops that call", async () => {
  using rig = team({ main: [delegate], ALPHA: "Found." }, { settings: { "permissions.deny": ["Task"] } });
  expect((await rig.run()).results[0].text).toContain("the permission rule Task denies");
});

test("write_tasks takes clear, and the global scope of a memory is the user's", async () => {
  const fill = call("write_tasks", { tasks: ["a"] });
  const clear = (more) => call("write_tasks", { clear: true, ...more });
  const remember = call("remember", { text: "Likes tea.", scope: "global" });
  using rig = team({ main: [fill, clear(), fill, clear({ tasks: [] }), remember] });
  const { results, text } = await rig.run(["Go.", "/tasks"]);
  expect(results.map(({ ok }) => ok)).toEqual([true, true, true, true, true]);
  expect(results[4].text).toStartWith("Saved to user memory");
  expect(text).toContain("There are no tasks.");
});

test("settings work under other agents' names, and /config changes them in place", async () => {
  const settings = {
    agent: { max_subagent_depth: 0 },
    tools: {
      tool_search: { enabled: false },
      run_python: { enabled: false },
      apply_patch: { exposed: true },
    },
  };
  using rig = team({ main: [] }, { settings });
  const { notices } = await rig.run(["Go."]);
  const declared = rig.seen.main[0].tools.map((tool) => tool.function.name);
  expect(notices).toEqual([]);
  expect(declared).toContain("apply_patch");
  expect(declared).not.toContainAnyValues(["run_python", "agent"]);
  await rig.run(["/config tools.runPython true"]);
  expect(JSON.parse(rig.space.read("../home/.plank/settings.json")).tools.run_python).toEqual({
    enabled: true,
  });
});
