import { expect, test } from "bun:test";
import { existsSync, readFileSync, readdirSync } from "node:fs";
import { join, relative } from "node:path";
import { team } from "../subagents/support.ts";
import { runJson, workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";
import { play, textOf } from "./support.ts";

const PATCH = "*** Begin Patch\n*** Add File: patched.txt\n+x\n*** End Patch";

/** A valid call of every tool that would change something outside `.plank/`. */
const REFUSED = {
  write: { path: "new.txt", content: "x" },
  edit: { path: "a.txt", old: "one", new: "two" },
  delete: { path: "a.txt" },
  apply_patch: { patch: PATCH },
  bash: { command: "echo x > new.txt" },
  bash_stop: { job: 1 },
  run_python: { script: "open('new.txt', 'w')" },
  EnterWorktree: { name: "w" },
  ExitWorktree: { action: "remove" },
};

/** A valid call of every other tool. A tool that is in neither table fails the test. */
const ALLOWED = {
  read: { path: "a.txt" },
  more: {},
  list: {},
  glob: { pattern: "*" },
  search: { query: "one" },
  search_project: { query: "one" },
  code_graph_query: { symbol: "one" },
  view_image: { path: "a.txt" },
  // `repository` points the search at this closed local port too.
  visit_page: { url: "http://127.0.0.1:1/" },
  web_search: { query: "one" },
  lsp_diagnostics: { path: "a.txt" },
  bash_status: {},
  task: { op: "add", subject: "Plan" },
  ask: { question: "Which?", options: ["a", "b"] },
  remember: { text: "Uses tabs." },
  forget: { id: "00000000" },
  skill: { name: "code-review" },
  tool_search: { query: "file" },
  use_tool: { name: "read", arguments: { path: "a.txt" } },
  agent: { task: "Look." },
  fanout: { tasks: ["Look."] },
  list_agents: {},
  wait_agent: {},
  send_input: { target: "nobody", input: "Hello." },
  close_agent: { target: "nobody" },
  adversarial_verify: { claim: "It says one." },
  EnterPlanMode: {},
  // Last, since it ends the turn.
  ExitPlanMode: { plan: "1. Do it." },
};

const CALLS = Object.entries({ ...REFUSED, ...ALLOWED }).map(([name, args]) => ({ name, arguments: args }));

function repository() {
  const space = workspace({ "a.txt": "one\n" });
  const line = "git init -q && git add . && git -c user.name=t -c user.email=t@example.com commit -qm one";
  expect(Bun.spawnSync(["sh", "-c", line], { cwd: space.cwd, env: space.env }).success).toBe(true);
  space.settings({
    tools: { applyPatch: true },
    agent: { loopGuard: false },
    lsp: { enabled: true },
    web: { searxngUrl: "http://127.0.0.1:1" },
  });
  return space;
}

/** Every entry of the project and the home folder, apart from those in a `.plank`. */
function snapshot({ root }) {
  const entries = readdirSync(root, { recursive: true, withFileTypes: true }).flatMap((entry) => {
    const path = join(entry.parentPath, entry.name);
    const name = relative(root, path);
    return name.includes("/.plank") ? [] : [[name, entry.isFile() ? readFileSync(path, "hex") : "folder"]];
  });
  return Object.fromEntries(entries);
}

function expectOnlyChangesRefused(results) {
  expect(results).toHaveLength(CALLS.length);
  for (const [index, { name }] of CALLS.entries()) {
    const refusal = `Tool error: ${name} is refused in plan mode`;
    const unwanted = /is refused in plan mode|was not run|no tool named/;
    const expected = name in REFUSED ? expect.stringContaining(refusal) : expect.not.stringMatching(unwanted);
    expect([name, results[index]]).toEqual([name, expected]);
  }
}

test("the tables hold every registered tool", async () => {
  using space = repository();
  const { results } = await play(space, [call("no_such_thing"), "done"]);
  const registered = /The tools are: (.*)\./.exec(results[0].text)[1].split(", ");
  expect(registered.toSorted()).toEqual(CALLS.map(({ name }) => name).toSorted());
});

test.each(["the main agent", "a subagent"])(
  "%s runs every tool in plan mode, and nothing outside .plank changes",
  async (who) => {
    using space = repository();
    const before = snapshot(space);
    const opening = who === "a subagent" ? [call("agent", { task: "Try everything." })] : [];
    const replies = [...opening, { calls: CALLS }];
    const script = (_, index) => replies[index] ?? "Done.";
    const run = await play(space, script, ["go", "more"], ["--plan", "--approve", "yolo", "--no-sandbox"]);
    const results = run.requests
      .map(({ messages }) => messages.filter(({ role }) => role === "tool"))
      .find(({ length }) => length === CALLS.length);
    expectOnlyChangesRefused(results.map(({ content }) => content));
    expect(textOf(run.requests[opening.length])).toContain("Plan mode is on");
    expect(snapshot(space)).toEqual(before);
    expect(space.read(".plank/MEMORY.md")).toContain("Uses tabs.");
  },
);

test("a subagent cannot end the mode, and hears when the user has ended it", async () => {
  const write = call("write", REFUSED.write);
  const resume = call("send_input", { target: "agent-1", input: "Now." });
  using crew = team({
    main: [call("agent", { task: "Scout." }), "Planned.", resume, call("wait_agent")],
    Scout: [call("ExitPlanMode", ALLOWED.ExitPlanMode), write, "Refused.", write],
  });
  await crew.run(["Go.", "/plan off", "Again."], ["--plan"]);
  expect(textOf(crew.seen.Scout.at(-1))).toMatch(/Tool error[^]*refused in plan mode[^]*Plan mode is off/);
  expect(crew.space.read("new.txt")).toBe("x");
});

test("an allow rule, an alias, use_tool and a path in .plank do not get round it", async () => {
  using space = workspace();
  space.settings({ permissions: { allow: ["bash(echo*)"] } });
  const calls = [
    { name: "EnterPlanMode", arguments: {} },
    { name: "shell", arguments: REFUSED.bash },
    { name: "use_tool", arguments: { name: "write", arguments: REFUSED.write } },
    { name: "write", arguments: { path: ".plank/hooks.json", content: "{}" } },
  ];
  const { results } = await play(space, [{ calls }, "done"]);
  expect(results.slice(1).map(({ text }) => text.includes("refused in plan mode"))).toEqual([
    true,
    true,
    true,
  ]);
  expect(existsSync(join(space.cwd, "new.txt"))).toBe(false);
});

test.each([true, false])("toggling only appends notes, with toolSearch %p", async (toolSearch) => {
  using space = workspace();
  space.settings({ tools: { toolSearch } });
  const write = call("write", REFUSED.write);
  using server = scriptedServer(["one", write, "two", write, "three"]);
  const prompts = ["a", "/plan off", "/plan on", "b", "/plan off", "c"];
  const { results } = await runJson(space, server.args, prompts);
  expect(results.map(({ ok }) => ok)).toEqual([false, true]);
  for (const [index, request] of server.requests.slice(1).entries()) {
    const { tools, messages } = server.requests[index];
    expect(request.tools).toEqual(tools);
    expect(request.messages.slice(0, messages.length)).toEqual(messages);
  }
  const notes = textOf(server.requests.at(-1)).match(/Plan mode is \w+/g);
  expect(notes).toEqual(["Plan mode is on", "Plan mode is off"]);
});
