import { expect, test } from "bun:test";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { eventually, runJson, startJson, workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";
import { startTerminal } from "../support/terminal.ts";

const USER = "../home/.plank/hooks.json";
const on = (command, matcher, more) => ({ matcher, hooks: [{ type: "command", command, ...more }] });
const withHooks = (hooks, files) => workspace({ [USER]: JSON.stringify({ hooks }), ...files });
const has = (space, path) => existsSync(join(space.cwd, path));
const sent = (server) => JSON.stringify(server.requests.at(-1).messages);
const logged = (space) =>
  space
    .read("log")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

function isAlive(pid) {
  const state = Bun.spawnSync(["ps", "-o", "stat=", "-p", pid.trim()]).stdout.toString().trim();
  return state !== "" && !state.startsWith("Z");
}

test("every event runs, in order, with its payload on stdin as plain data", async () => {
  const events = "SessionStart UserPromptSubmit PreToolUse PostToolUse Stop PreCompact SessionEnd".split(" ");
  using space = withHooks(Object.fromEntries(events.map((event) => [event, [on("cat >> log")]])));
  using server = scriptedServer([
    call("shell", { command: "echo hi" }),
    "Done.",
    "A summary of it all.",
    "ok",
  ]);
  const prompt = "Say $(touch made) `touch made` '\"é";
  await runJson(space, server.args, [prompt, "/compact briefly", "/new", "Again."]);
  const log = logged(space);
  expect(log.map((entry) => entry.hook_event_name)).toEqual([
    ...events,
    "SessionStart",
    "UserPromptSubmit",
    "Stop",
    "SessionEnd",
  ]);
  expect(log[0]).toMatchObject({ source: "startup", cwd: space.cwd });
  expect(log[1].prompt).toBe(prompt);
  expect(log[2]).toMatchObject({ tool_name: "bash", tool_input: { command: "echo hi" } });
  expect(log[3].tool_response).toContain("hi");
  expect(log[5]).toMatchObject({ trigger: "manual", custom_instructions: "briefly" });
  expect(log[6].session_id).toBe(log[0].session_id);
  expect(log[7].session_id).not.toBe(log[0].session_id);
  expect(has(space, "made")).toBe(false);
  expect(readdirSync(join(space.home, "jobs"))).toEqual([]);
});

test("exit 2 blocks a call by any name, through use_tool and in a subagent", async () => {
  using space = withHooks({ PreToolUse: [on("echo OUT; echo NOT-HERE >&2; exit 2", "Bash|Edit")] });
  const touch = { command: "touch made" };
  using server = scriptedServer([
    call("bash", touch),
    call("run_command", { command: "touch  made" }),
    call("use_tool", { name: "bash", arguments: { command: "touch ./made" } }),
    call("write", { path: "other", content: "x" }),
    call("agent", { task: "Touch it." }),
    call("bash", touch),
    "I could not.",
    "Done.",
  ]);
  const { results } = await runJson(space, server.args, ["Go."]);
  const blocked = "Tool error: a hook of the user's blocked this call: NOT-HERE";
  expect(results.slice(0, 3).map(({ text }) => text)).toEqual([blocked, blocked, blocked]);
  expect(server.requests[6].messages.at(-1).content).toBe(blocked);
  expect([has(space, "made"), has(space, "other")]).toEqual([false, true]);
});

test("afterwards, exit 2 adds stderr to the result, with secrets masked", async () => {
  const hooks = [on('echo "LINT $MY_TOKEN" >&2; exit 2'), on("echo QUIET >&2; echo QUIET")];
  using space = withHooks({ PostToolUse: hooks }, { a: "one\n" });
  using server = scriptedServer([call("read", { path: "a" }), call("read", { path: "gone" }), "Done."]);
  const { results } = await runJson(space, server.args, ["Go."], { env: { MY_TOKEN: "abc123def456" } });
  expect(results[0].text).toMatch(/one.*LINT \[secret\]$/s);
  expect(results[1].text).not.toContain("LINT");
});

test("a refused prompt leaves no trace, and stdout reaches the model before an accepted one", async () => {
  using space = withHooks({
    SessionStart: [on("echo AT-START")],
    UserPromptSubmit: [on("if grep -q forbidden; then echo NO >&2; exit 2; fi; echo EXTRA")],
  });
  using server = scriptedServer(() => "ok");
  const run = await runJson(space, server.args, ["$code-review the forbidden", "Allowed."]);
  expect(run.ends).toEqual(["error", "done"]);
  expect(run.notices[0]).toEndWith("refused the prompt: NO");
  await runJson(space, [...server.args, "--continue"], ["Later."]);
  expect(
    sent(server)
      .match(/AT-START|EXTRA|Allowed|Later|forbidden|<skill/g)
      .join(" "),
  ).toBe("AT-START EXTRA Allowed EXTRA Later");
});

test("a prompt that is typed during a turn is screened too, and the turn goes on", async () => {
  using space = withHooks({ UserPromptSubmit: [on("if grep -q forbidden; then echo NO >&2; exit 2; fi")] });
  const typed = Promise.withResolvers();
  using server = scriptedServer((_body, index) => (index === 0 ? typed.promise : "All done."));
  await using terminal = startTerminal(space, server.args);
  await terminal.send("Go.");
  await eventually(() => server.requests.length > 0);
  terminal.type("the forbidden\rUse $code-review\r/hooks\r");
  await terminal.see("No hooks.");
  typed.resolve(call("list"));
  await terminal.see(/refused the prompt: NO.*All done\./s);
  expect(sent(server)).toMatch(/Review the change.*Use \$code-review/);
  expect(sent(server)).not.toContain("forbidden");
});

test("a Stop hook sends the model back to work, a bounded number of times", async () => {
  using space = withHooks({ Stop: [on("cat >> log; echo TESTS-FAIL >&2; exit 2")] });
  using server = scriptedServer((_body, index) => `Answer ${index}.`);
  const run = await runJson(space, server.args, ["Go."]);
  expect(logged(space).map((entry) => entry.stop_hook_active)).toEqual([false, true, true, true]);
  expect(sent(server)).toContain("TESTS-FAIL");
  expect(run.ends).toEqual(["loop"]);
});

test("a broken hook is named and lets the call run, unless it fails closed; a timeout leaves no process", async () => {
  const deny = JSON.stringify({
    hookSpecificOutput: { permissionDecision: "deny", permissionDecisionReason: "WHY" },
  });
  const hooks = [
    on("no-such-program", "read"),
    on("true", "("),
    on("sleep 600 & echo $! > pid; wait", "read", { timeout: 2 }),
    on("exit 1", "list", { failClosed: true }),
    on(`echo '${deny}'`, "glob"),
    on("true", "bahs"),
  ];
  using space = withHooks({ PreToolUse: hooks, PreTolUse: [] }, { a: "one\n" });
  using server = scriptedServer([
    call("read", { path: "a" }),
    call("list"),
    call("glob", { pattern: "*" }),
    "ok",
  ]);
  const { results, notices } = await runJson(space, server.args, ["Go."]);
  expect(results.map(({ ok }) => ok)).toEqual([true, false, false]);
  expect(results[2].text).toEndWith("WHY");
  expect(notices.join("\n")).toMatch(
    /PreToolUse\[1\].*regular expression.*did you mean PreToolUse.*bahs.*`no-such-program` failed: exit status 127.*timed out after 2 s/s,
  );
  expect(isAlive(space.read("pid"))).toBe(false);
});

test.each(["interrupt", "kill"])("a hook's processes end on %s, and the call is not run", async (how) => {
  using space = withHooks({ PreToolUse: [on("sleep 600 & echo $! > p; mv p pid; wait")] });
  using server = scriptedServer([call("write", { path: "made", content: "x" })]);
  await using plank = startJson(space, server.args);
  await plank.send({ type: "prompt", text: "Go." });
  await eventually(() => has(space, "pid"));
  if (how === "kill") {
    plank.child.kill("SIGKILL");
  } else {
    await plank.send({ type: "interrupt" });
    expect((await plank.untilEnd()).ends).toEqual(["interrupted"]);
  }
  await eventually(() => !isAlive(space.read("pid")));
  expect(has(space, "made")).toBe(false);
});

test("a project's hooks wait for trust, and ask again after a change", async () => {
  const file = (name) => JSON.stringify({ SessionEnd: [on(`touch ${name}`)] });
  using space = workspace({ ".plank/hooks.json": file("first") });
  using server = scriptedServer(() => "ok");
  const headless = (...flags) => runJson(space, [...server.args, ...flags], ["Hello.", "/hooks"]);
  const refused = await headless();
  expect(refused.notices[0]).toContain("--trust-project");
  expect(refused.text).toMatch(/not trusted.*touch first/s);
  expect(has(space, "first")).toBe(false);
  {
    await using terminal = startTerminal(space, server.args);
    await terminal.see("run at SessionEnd: touch first");
    await terminal.answer("y");
    await terminal.ready();
  }
  await headless();
  expect(has(space, "first")).toBe(true);
  space.write(".plank/hooks.json", file("second"));
  await headless();
  expect(has(space, "second")).toBe(false);
  await headless("--trust-project");
  expect(has(space, "second")).toBe(true);
});

test("a file that cannot be read is named, and the other file's hooks still run", async () => {
  using space = withHooks({ Stop: [on("touch ran")] }, { ".plank/hooks.json": '{\n"Stop": [' });
  using server = scriptedServer(["ok"]);
  const run = await runJson(space, server.args, ["Go."]);
  expect(run.notices[0]).toMatch(/project\/\.plank\/hooks\.json:2: .*none of its hooks/);
  expect(has(space, "ran")).toBe(true);
});
