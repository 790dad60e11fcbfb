import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { parseHooks } from "../../src/features/hooks/hooks-file.ts";
import { play } from "../planning/support.ts";
import { workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";
import { startTerminal } from "../support/terminal.ts";

const USER = "../home/.claude/settings.json";
const on = (command, matcher, more) => ({ matcher, hooks: [{ type: "command", command, ...more }] });
const say = (json) => `echo '${JSON.stringify(json)}'`;
const bash = (command) => call("bash", { command });
const has = (space, path) => existsSync(join(space.cwd, path));
const oksOf = ({ results }) => results.map(({ ok }) => ok);
const logged = (space, name = "log") =>
  space
    .read(name)
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

function optedIn(hooks, files, settings) {
  const space = workspace({ [USER]: JSON.stringify({ hooks }), ...files });
  space.settings({ "hooks.claude": true, ...settings });
  return space;
}

test("a hook under .claude sees Claude Code's names, once for each file and replacement", async () => {
  const hooks = {
    PreToolUse: [on('cat >> "$CLAUDE_PROJECT_DIR/log"', "Bash|Edit|Write|Read"), on("cat >> log", "^Gr")],
    PostToolUse: [on("cat >> after", "Bash")],
    PostToolUseFailure: [on("cat >> after")],
  };
  using space = optedIn(hooks, { a: "one\ntwo\n", b: "b\n" }, { "tools.applyPatch": true });
  const patch = "*** Begin Patch\n*** Add File: c\n+new\n*** Delete File: b\n*** End Patch";
  const edits = [
    { old: "one", new: "1" },
    { old_string: "two", new_string: "2" },
  ];
  const calls = [
    call("read", { paths: ["a", "b"] }),
    call("edit", { path: "a", edits }),
    call("apply_patch", { patch }),
    call("search", { query: "new" }),
    bash("exit 3"),
  ];
  const run = await play(space, [...calls, "Done."]);
  const at = (name) => join(space.cwd, name);
  expect(run.notices).toEqual([]);
  expect(logged(space).map((entry) => [entry.tool_name, entry.tool_input])).toEqual([
    ["Read", { file_path: at("a") }],
    ["Read", { file_path: at("b") }],
    ["Edit", { file_path: at("a"), old_string: "one", new_string: "1", replace_all: false }],
    ["Edit", { file_path: at("a"), old_string: "two", new_string: "2", replace_all: false }],
    ["Write", { file_path: at("c"), content: "new\n" }],
    ["Edit", { file_path: at("b"), old_string: "", new_string: "", replace_all: false }],
    ["Bash", { command: `rm ${at("b")}` }],
    ["Grep", { pattern: "new" }],
    ["Bash", { command: "exit 3" }],
  ]);
  expect(logged(space, "after")).toMatchObject([
    { hook_event_name: "PostToolUse", tool_response: { interrupted: false }, permission_mode: "acceptEdits" },
    { hook_event_name: "PostToolUseFailure", tool_input: { command: "exit 3" } },
  ]);
});

test("a guard on NotebookEdit or MultiEdit gets that tool's name and arguments", async () => {
  const notebook = JSON.stringify({ cells: [{ cell_type: "raw", source: "one" }] });
  const hooks = { PreToolUse: [on("cat >> log", "Notebook.*"), on("cat >> log", "MultiEdit")] };
  using space = optedIn(hooks, { "a.ipynb": notebook });
  await play(space, [call("edit", { path: "a.ipynb", old: "one", new: "two" }), "Done."]);
  expect(logged(space)).toMatchObject([
    {
      tool_name: "NotebookEdit",
      tool_input: { notebook_path: join(space.cwd, "a.ipynb"), new_source: "two" },
    },
    { tool_name: "MultiEdit", tool_input: { edits: [{ old_string: "one", new_string: "two" }] } },
  ]);
});

test("hooks.json keeps plank's fields, gains the others, and gets the tool_name that its matcher spells", async () => {
  const hooks = { PreToolUse: ["write", "Edit|Write", "*"].map((matcher) => on("cat >> log", matcher)) };
  using space = workspace({ "../home/.plank/hooks.json": JSON.stringify(hooks) });
  await play(space, [call("write", { path: "a", content: "x" }), "Done."]);
  const tool_input = { path: "a", file_path: join(space.cwd, "a"), content: "x" };
  expect(logged(space)).toMatchObject(
    ["write", "Write", "write"].map((tool_name) => ({ tool_name, tool_input })),
  );
});

test("a matcher or an if may be a rule, and one that cannot work is named at start", async () => {
  const no = "exit 2";
  const hooks = {
    PreToolUse: [
      on(no, "Bash(rm *)|Bash(g++\u00a0*)"),
      on(no, "write", { if: "Edit(*.lock)" }),
      on(no, "bash(_stop|_status)"),
      on(no, "Bsah(rm *)"),
      on(no, "Agent(Explore)"),
      on("test $CLAUDE_TOOL_INPUT", "glob"),
    ],
    SessionStart: [on("true", "compact"), on("true", "startup|compact")],
    Stop: [on(no, "", { if: "Bash(rm *)" })],
  };
  using space = workspace({ "../home/.plank/hooks.json": JSON.stringify(hooks), a: "a" });
  const write = (path) => call("write", { path, content: "x" });
  const calls = [bash("true && rm a"), bash("g++ a"), bash("echo rm a"), write("x.lock"), write("x.txt")];
  const run = await play(space, [...calls, "Done."]);
  expect(oksOf(run)).toEqual([false, false, true, false, true]);
  expect(run.results[1].text).toContain("blocked");
  expect(run.notices).toEqual(
    [
      /Stop\[0\].* is skipped: "if"/,
      /^No tool in use fits .*Bsah/,
      /cannot read the pattern in Agent\(Explore\), so every call/,
      /does not set \$CLAUDE_TOOL_INPUT/,
      /nothing fits the matcher .*compact/,
      /^compact does not occur in plank, so it never runs the hook SessionStart \(startup/,
    ].map((pattern) => expect.stringMatching(pattern)),
  );
});

test("each field of a hook's JSON has its effect", async () => {
  const when = (word, json, after = "") => on(say(json) + after, "Bash", { if: `Bash(echo ${word}*)` });
  const decide = (permissionDecision) => ({ hookSpecificOutput: { permissionDecision } });
  using space = optedIn({
    UserPromptSubmit: [on(`grep -q halt && ${say({ continue: false, stopReason: "HALTED" })}; true`)],
    PreToolUse: [
      when("a", { systemMessage: "FOR-USER", hookSpecificOutput: { additionalContext: "BEFORE" } }),
      when("b", { hookSpecificOutput: { updatedInput: { command: "echo REWRITTEN" } } }),
      when("c", decide("ask")),
      when("d", decide("deny"), "; exit 1"),
      on("exit 1", "Bash", { if: "Bash(echo e)", onFailure: "block" }),
      on("exit 2", "Bash", { if: "Bash(echo a)", async: true }),
    ],
    PostToolUse: [
      when("a", { hookSpecificOutput: { additionalContext: "AFTER" } }),
      when("f", { continue: false, stopReason: "ENOUGH" }),
    ],
  });
  const calls = ["echo a", "echo b", "echo c", "echo d", "echo e", "echo f", "touch made"].flatMap(
    (command) => bash(command).calls,
  );
  const run = await play(space, [{ calls }], ["Go.", "halt"]);
  expect(oksOf(run)).toEqual([true, true, false, false, false, true, false]);
  expect(run.results[0].text).toMatch(/BEFORE.*AFTER$/s);
  expect(run.results[0].text).not.toContain("FOR-USER");
  expect(run.results[1].text).toContain("REWRITTEN");
  expect(run.notices.join("\n")).toMatch(
    /FOR-USER.*A hook ended the turn: ENOUGH.*refused the prompt: HALTED/s,
  );
  expect([run.requests.length, has(space, "made"), run.ends]).toEqual([1, false, ["error", "error"]]);
});

test("SubagentStop sends a subagent back to work", async () => {
  const once = "grep -q 'stop_hook_active\":true' || { echo AGAIN >&2; exit 2; }";
  using space = optedIn({ SubagentStop: [on(once, "Explore"), on("exit 2", "other")] });
  const run = await play(space, ["First.", "Second."], ["/subagent:explore Look."]);
  expect(run.requests[1].messages.at(-1).content).toContain("AGAIN");
  expect(run.text).toBe("Second.\n");
});

test("nothing under .claude runs before the opt-in, and a project's hooks need trust as well", async () => {
  const file = (name, more) => JSON.stringify({ hooks: { Stop: [on(`touch ${name}`)] }, ...more });
  using space = workspace({
    [USER]: file("user", { permissions: { deny: ["Read(./.env)"] } }),
    ".claude/settings.json": '{"hooks": {\n"Stop": [',
    ".claude/settings.local.json": file("local"),
  });
  const ran = () => ["user", "local"].filter((name) => has(space, name));
  const before = await play(space, ["ok"], ["Go."], ["--trust-project"]);
  expect([before.ends, before.status, ran()]).toEqual([["done"], 0, []]);
  expect(before.notices.join("\n")).toMatch(
    /permissions\.deny is not applied: Read.*until you set hooks\.claude.*project\/\.claude\/settings\.json:2: /s,
  );
  {
    using server = scriptedServer([]);
    await using terminal = startTerminal(space, server.args);
    await terminal.see("Run such hooks in plank too?");
    await terminal.answer("y");
    await terminal.see("run at Stop: touch local");
    await terminal.answer("y");
    await terminal.ready();
  }
  // Claude Code rewrites this file whenever a permission is granted.
  space.write(".claude/settings.local.json", file("local", { permissions: { allow: ["Bash(ls)"] } }));
  await play(space, ["ok"]);
  expect(ran()).toEqual(["user", "local"]);
  space.write(".claude/settings.local.json", file("changed"));
  const changed = await play(space, ["ok"]);
  expect(changed.notices.at(-1)).toContain("--trust-project");
  expect(has(space, "changed")).toBe(false);
});

test("a hook's ask is put to the user", async () => {
  const ask = { hookSpecificOutput: { permissionDecision: "ask", permissionDecisionReason: "RISKY" } };
  using space = optedIn({ PreToolUse: [on(say(ask), "Bash")] });
  using server = scriptedServer([bash("touch made"), "All done."]);
  await using terminal = startTerminal(space, server.args);
  await terminal.send("Go.");
  await terminal.see("RISKY");
  expect(has(space, "made")).toBe(false);
  await terminal.answer("y");
  await terminal.see("All done.");
  expect(has(space, "made")).toBe(true);
});

test("a project's disableAllHooks leaves the user's guards on, and what cannot run is named", async () => {
  const project = { disableAllHooks: true, hooks: { Stop: [on("touch project")] } };
  const hooks = {
    Stop: [on("touch user"), { hooks: [{ type: "prompt", prompt: "Done?" }] }],
    Notification: [on("true")],
  };
  using space = optedIn(hooks, { ".claude/settings.json": JSON.stringify(project) });
  const run = await play(space, ["ok"], ["Go."], ["--trust-project"]);
  expect([has(space, "user"), has(space, "project")]).toEqual([true, false]);
  expect(run.notices).toEqual([expect.stringContaining('"prompt"'), expect.stringContaining("Notification")]);
});

test("each of args reaches the program as one word, whatever it holds", async () => {
  const word = fc.string({ unit: fc.constantFrom(..."a '\"$`\\;*\n(".split(""), "${CLAUDE_PROJECT_DIR}") });
  const property = fc.property(fc.array(word, { minLength: 20, maxLength: 30 }), (words) => {
    const value = { command: "printf", args: ["%s\\0", ...words] };
    const [{ command }] = parseHooks([{ name: "Stop", value }]).hooks;
    const { stdout } = Bun.spawnSync(["bash", "-c", command], {
      env: { ...process.env, CLAUDE_PROJECT_DIR: "/a b" },
    });
    const expected = words.map((each) => each.replaceAll("${CLAUDE_PROJECT_DIR}", "/a b"));
    expect(stdout.toString().split("\0").slice(0, -1)).toEqual(expected);
  });
  await fc.assert(property, { seed: 1, numRuns: 10 });
});

test("a guard that tests for plank's name, where its matcher asks for Claude Code's, is named at start", async () => {
  const stale = `grep -q '"tool_name":"bash"' && exit 2; true`;
  const PreToolUse = [
    on(stale, "Bash"),
    on('python3 "$HOME/guard.py"', "Edit|Write"),
    on(stale, "bash"),
    on(stale, "Bash|bash"),
    on(`case $(jq -r .tool_name) in bash|Bash) exit 2;; esac`, "Bash"),
    on("bash -c 'jq .tool_name' >> log", "Bash"),
  ];
  using space = workspace({
    "../home/.plank/hooks.json": JSON.stringify({ PreToolUse }),
    "../home/guard.py": `if event["tool_name"] == 'write': exit(2)`,
  });
  expect((await play(space, ["Done."])).notices).toEqual([
    expect.stringMatching(/^tool_name is "Bash".* "bash" is tested by the hook PreToolUse \(Bash\): grep/),
    expect.stringMatching(/^tool_name is "Write".* "write" is tested by .*guard\.py/),
  ]);
});
