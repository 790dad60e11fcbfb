import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { isAlive } from "../shell/support.ts";
import { eventually, runPlank, startJson } from "../support/plank.ts";
import { call } from "../support/scripted-server.ts";
import { lastOf, team, textOf } from "./support.ts";

const agent = (args = {}) => call("agent", { task: "ALPHA", ...args });
const write = (path, content = "new\n") => call("write", { path, content });
const COUNT = { type: "object", properties: { count: { type: "integer" } }, required: ["count"] };

test("a subagent has the parent's prefix and none of its talk, and only its report comes back", async () => {
  using rig = team(
    { main: [agent({ role: "Auditor" })], ALPHA: [call("read", { path: "a.txt" }), "The report."] },
    { files: { "a.txt": "private detour\n" } },
  );
  const run = await rig.run(["My secret plan."]);
  const [parent, child] = [rig.seen.main[0], rig.seen.ALPHA[0]];
  expect([child.messages[0], child.tools]).toEqual([parent.messages[0], parent.tools]);
  expect(textOf(child)).toContain("Your role: Auditor");
  expect(textOf(child)).not.toContain("secret plan");
  expect(lastOf(rig.seen.main[1])).toMatch(
    /^agent=agent-1 status=completed turns=2 tokens=\d+\nThe report\.$/,
  );
  expect(textOf(rig.seen.main[1])).not.toContain("private detour");
  expect(run.text).toBe("Done.");
  expect(run.notices).toContain("[agent-1] read a.txt");
  expect(run.usage.map(({ lane }) => lane)).toEqual(["main", "agent-1", "agent-1", "main"]);
});

test("reads and pages belong to each agent, and /undo covers them all", async () => {
  const page = (path) => call("read", { path, max_lines: 1 });
  using rig = team(
    {
      main: [page("a.txt"), agent(), call("more"), write("b.txt")],
      ALPHA: [write("a.txt"), page("b.txt"), write("c.txt")],
    },
    { files: { "a.txt": "a1\na2\n", "b.txt": "b1\nb2\n" } },
  );
  const { results, text } = await rig.run(["Go.", "/undo"]);
  expect(lastOf(rig.seen.ALPHA[1])).toContain("you have not read it");
  expect(results[1].text).toContain("files_changed: c.txt");
  expect(results[2].text).toContain("a2");
  expect(results[3].text).toContain("you have not read it");
  expect(text).toContain("Removed c.txt");
});

test("the seed's names work, and preloaded files pass the gate", async () => {
  const request = { role: "x", taskPrompt: "ALPHA", filesToInclude: ["a.txt", ".env", "gone.txt"] };
  using rig = team(
    { main: [call("delegate_task", request)], ALPHA: [] },
    { files: { "a.txt": "plain\n", ".env": "KEY=hidden\n" } },
  );
  await rig.run();
  const text = textOf(rig.seen.ALPHA[0]);
  expect(text).toContain("plain");
  expect(text).toContain(".env could not be attached");
  expect(text).toContain("gone.txt does not exist");
  expect(text).not.toContain("hidden");
});

test("a subagent inherits the rules and the approval mode", async () => {
  using rig = team(
    { main: [agent()], ALPHA: [call("bash", { command: "git push" }), write("a.txt")] },
    { settings: { permissions: { deny: ["bash(git push*)"] } } },
  );
  await rig.run(["Go."], ["--approve", "ask"]);
  expect(lastOf(rig.seen.ALPHA[1])).toContain("denies this call");
  expect(lastOf(rig.seen.ALPHA[2])).toContain("needs the user's approval");
  expect(existsSync(join(rig.space.cwd, "a.txt"))).toBe(false);
});

test("a profile's limits hold for a direct call, an alias and use_tool", async () => {
  const attempts = [
    write("a.txt"),
    call("shell", { command: "touch a.txt" }),
    call("use_tool", { name: "write", arguments: { path: "a.txt", content: "x" } }),
  ];
  using rig = team({
    main: [agent({ name: "explore" })],
    ALPHA: [...attempts, call("tool_search", { query: "delete write file" })],
  });
  await rig.run();
  expect(textOf(rig.seen.ALPHA[3]).match(/(?<=this subagent may not use )\w+/g)).toEqual([
    "write",
    "bash",
    "write",
  ]);
  expect(lastOf(rig.seen.ALPHA[4])).not.toMatch(/"name":"(delete|write)"/);
  expect(existsSync(join(rig.space.cwd, "a.txt"))).toBe(false);
});

test("by default a subagent cannot delegate", async () => {
  using rig = team({ main: [agent()], ALPHA: [agent({ task: "BETA" })], BETA: [] });
  await rig.run();
  expect(lastOf(rig.seen.ALPHA[1])).toContain("may not use agent");
  expect(rig.seen.BETA).toEqual([]);
});

test("three levels share one slot, and none gains a tool that its parent lacks", async () => {
  using rig = team(
    {
      main: [agent({ name: "lead" })],
      ALPHA: [agent({ task: "BETA" }), (body) => lastOf(body)],
      BETA: [agent({ task: "GAMMA", background: true }), "Started.", (body) => lastOf(body)],
      GAMMA: [write("a.txt"), agent({ task: "DELTA" }), "From the bottom."],
    },
    {
      settings: { agents: { maxDepth: 3, maxLive: 1 } },
      definitions: { lead: "---\ntools: read, agent\n---" },
    },
  );
  const { results } = await rig.run();
  expect(results[0].text).toContain("From the bottom.");
  expect(lastOf(rig.seen.GAMMA[1])).toContain("may not use write");
  expect(lastOf(rig.seen.GAMMA[2])).toContain("may not use agent");
});

test("an answer that misses result_schema is asked for again, with no tools", async () => {
  using rig = team({
    main: [agent({ result_schema: COUNT })],
    ALPHA: ['{"count":"two"}', write("a.txt"), '```json\n{\n  "count": 2\n}\n```'],
  });
  const { results } = await rig.run();
  expect(lastOf(rig.seen.ALPHA[1])).toContain("/count must be integer");
  expect(rig.seen.ALPHA[1].tool_choice).toBe("none");
  expect(existsSync(join(rig.space.cwd, "a.txt"))).toBe(false);
  expect(results[0].text).toEndWith('validated_result: { "count": 2 }');
});

test("draft 2020-12 is checked, and the retries run out", async () => {
  const $schema = "https://json-schema.org/draft/2020-12/schema";
  const schema = { $schema, type: "array", prefixItems: [{ type: "integer" }] };
  using rig = team({ main: [agent({ result_schema: schema })], ALPHA: '["x"]' });
  const { results } = await rig.run();
  expect(results[0].text).toMatch(/^Tool error: [^]*status=failed[^]*in 3 attempts: \/0 must be integer/);
});

test("an empty report is asked for once more, with no tools", async () => {
  using rig = team({ main: [agent()], ALPHA: { text: " " } });
  const { results, ends } = await rig.run();
  expect(rig.seen.ALPHA.map((body) => body.tool_choice === "none")).toEqual([false, true]);
  expect(results[0].text).toContain("status=failed");
  expect(ends).toEqual(["done"]);
});

test("at its step limit a subagent must report", async () => {
  using rig = team(
    { main: [agent()], ALPHA: [call("list"), call("list"), "Half done."] },
    { settings: { agents: { maxSteps: 2 } } },
  );
  const { results } = await rig.run();
  expect(rig.seen.ALPHA[2].tool_choice).toBe("none");
  expect(results[0].text).toMatch(/stopped after 2 steps.*\nHalf done\./);
});

test("a bad request starts nothing, and says why", async () => {
  const cases = [
    [agent({ task: " " }), "task"],
    [agent({ name: "explor" }), "Did you mean explore?"],
    [agent({ result_schema: { type: "thing" } }), "not a valid JSON Schema"],
    [agent({ work_item_id: "9" }), "no entry 9"],
    [call("fanout", { tasks: ["ALPHA", { task: "ALPHA", name: "testr" }] }), "Did you mean tester?"],
    [call("fanout", { tasks: Array(101).fill("ALPHA") }), "100"],
    [call("wait_agent", { id: "agent-7" }), 'no subagent "agent-7"'],
    [call("send_input", { target: "main", input: "x" }), "yourself"],
  ];
  using rig = team({ main: cases.map(([request]) => request), ALPHA: [] });
  const { results } = await rig.run();
  expect(results.map(({ text }) => text)).toEqual(cases.map(([, cause]) => expect.stringContaining(cause)));
  expect(results.some(({ ok }) => ok)).toBe(false);
  expect(rig.seen.ALPHA).toEqual([]);
});

test("a failing model fails the subagent and not the session", async () => {
  const refusal = () => Response.json({ error: { message: "out of order" } }, { status: 400 });
  using rig = team({ main: [agent()], ALPHA: refusal });
  const { results, ends } = await rig.run();
  expect(results[0].text).toContain("out of order");
  expect(ends).toEqual(["done"]);
});

test("a subagent's jobs end with it, and the main agent is not woken for them", async () => {
  const command = "echo $$ > pid.new; mv pid.new pid; sleep 600";
  const started = async () => {
    await eventually(() => existsSync(join(rig.space.cwd, "pid")));
    return "Started.";
  };
  using rig = team({ main: [agent()], ALPHA: [call("bash", { command, background: true }), started] });
  await using plank = startJson(rig.space, rig.server.args);
  await plank.ask("Go.");
  await eventually(() => !isAlive(Number(rig.space.read("pid"))));
  await plank.ask("And now?");
  expect(textOf(rig.seen.main.at(-1))).not.toContain("JOB NOTIFICATION");
});

test("/subagent:NAME prints the report, tells the model, and is undone on its own", async () => {
  using rig = team({ main: [write("a.txt")], ALPHA: [write("b.txt"), "Wrote it."] });
  const run = await rig.run([
    "Go.",
    "/subagent:edit ALPHA",
    "/undo",
    "Next.",
    "/subagent:nope x",
    "/subagent",
  ]);
  expect(run.text).toContain("Wrote it.\nRemoved b.txt\n");
  expect(rig.space.read("a.txt")).toBe("new\n");
  expect(textOf(rig.seen.main.at(-1))).toContain("Wrote it.");
  expect(run.notices.at(-1)).toBe(
    'No subagent is defined as "nope". There are: explore, edit, reviewer, tester.',
  );
  expect(run.text).toContain("agent=agent-1 name=edit status=completed");
});

test("with -p, stdout has the answer alone, and it comes after a background agent's report", async () => {
  const answer = (body) => (textOf(body).includes("Forty-two.") ? "It is 42." : "Waiting.");
  using rig = team({
    main: [agent({ background: true }), answer, answer],
    ALPHA: [call("list"), "Forty-two."],
  });
  const { stdout, status } = await runPlank(rig.space, [...rig.server.args, "-p", "Go."]);
  expect([stdout, status]).toEqual(["It is 42.\n", 0]);
});

test("work_item_id hands over a task's text, obstacle and earlier result, and links the report", async () => {
  const item = call("task", { op: "add", subject: "Mend the lexer", blocked_reason: "no fixture" });
  const onItem = agent({ work_item_id: 1 });
  using rig = team({ main: [item, onItem, onItem], ALPHA: ["First try.", "Second try."] });
  const { text } = await rig.run(["Go.", "/tasks"]);
  expect(textOf(rig.seen.ALPHA[1])).toMatch(/Mend the lexer\n.*no fixture\n.*agent-1 completed: First try\./);
  expect(text).toContain("result: agent-2 completed: Second try.");
});

test("a subagent that fills its window is compacted by its own model, and keeps its briefing", async () => {
  const files = { "big.txt": [...Array(3000).keys()].join("\n") };
  let steps = 0;
  const child = (body) =>
    body.tool_choice === "none" || ++steps > 8
      ? "All read."
      : { text: [...Array(500).keys()].join(" "), ...call("read", { path: "big.txt", start_line: steps }) };
  using rig = team(
    { main: [agent({ name: "small" })], ALPHA: child },
    { files, contextWindow: 8192, definitions: { small: "---\nmodel: tiny\n---\nSpeak like a pirate." } },
  );
  const { usage, results } = await rig.run();
  expect(usage.map(({ lane }) => lane)).toContain("agent-1/compaction");
  expect(new Set(rig.seen.ALPHA.map(({ model }) => model))).toEqual(new Set(["tiny"]));
  expect(textOf(rig.seen.ALPHA.at(-1))).toContain("Speak like a pirate.");
  expect(results[0].text).toEndWith("All read.");
});

test("/subagent list lists, and starts nothing", async () => {
  using rig = team({ main: [] });
  expect((await rig.run(["/subagent list"])).text).toStartWith("explore ");
  expect(rig.server.requests).toEqual([]);
});
