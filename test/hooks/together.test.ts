import { expect, test } from "bun:test";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { configure, mock, play, received } from "../mcp/support.ts";
import { workspace } from "../support/plank.ts";
import { call } from "../support/scripted-server.ts";
import { enter, leave, repository } from "../worktrees/support.ts";

const on = (command, matcher) => [{ matcher, hooks: [{ type: "command", command }] }];
const setHooks = (space, hooks) => writeFileSync(join(space.home, "hooks.json"), JSON.stringify({ hooks }));

test("hooks guard a live MCP tool, however it is called", async () => {
  using space = workspace();
  const log = join(space.root, "log");
  configure(space, { a: mock({ log }), ab: mock() });
  setHooks(space, {
    PreToolUse: on("if grep -q forbidden; then echo not that >&2; exit 2; fi", "mcp__a"),
    PostToolUse: on("cat >&2; exit 2", "mcp__a__echo"),
  });
  const { said, notices } = await play(space, [
    call("mcp__a__echo", { word: "forbidden" }),
    call("use_tool", { name: "mcp__a__peek", arguments: { word: "forbidden" } }),
    call("mcp__ab__echo", { word: "forbidden" }),
    call("use_tool", { name: "mcp__a__echo", arguments: { word: "fine" } }),
  ]);
  expect(said[0]).toEndWith("blocked this call: not that");
  expect(said[1]).toEndWith("blocked this call: not that");
  expect(said[2]).toBe('echo {"word":"forbidden"}');
  expect(said[3]).toContain('"tool_name":"mcp__a__echo","tool_input":{"word":"fine"}');
  expect(received(log, "tools/call").map(({ params }) => params.arguments)).toEqual([{ word: "fine" }]);
  expect(notices).toEqual([]);
});

test("hooks follow the model into a worktree and out of one that is removed", async () => {
  using space = repository();
  const log = join(space.home, "log");
  setHooks(space, { PostToolUse: on(`pwd >> '${log}'`), SessionEnd: on(`pwd >> '${log}'`) });
  const { notices } = await play(space, [enter(), leave("remove"), enter()]);
  expect(notices.join()).not.toContain("hook");
  expect(readFileSync(log, "utf8").trim().split("\n")).toEqual([
    space.tree,
    space.cwd,
    space.tree,
    space.tree,
  ]);
});

test("in a worktree the project's skills, their files and the MCP servers are still there", async () => {
  using space = repository();
  space.write(".plank/skills/notes/SKILL.md", "---\nname: notes\n---\nFollow form.md.");
  space.write(".plank/skills/notes/form.md", "The form.");
  configure(space, { a: mock() });
  const folder = join(space.cwd, ".plank/skills/notes");
  const { said, requests } = await play(space, [
    enter(),
    call("skill", { name: "notes" }),
    call("read", { path: join(folder, "form.md") }),
    call("mcp__a__echo"),
  ]);
  expect(
    requests
      .at(-1)
      .messages.map(({ content }) => content)
      .join(),
  ).toContain(`folder="${folder}"`);
  expect(said[2]).toContain("The form.");
  expect(said[3]).toBe("echo {}");
});

test("hooks, skills and servers outlive the worktree that the run began in", async () => {
  using space = repository({
    "guard.sh": "if grep -q forbidden; then exit 2; fi",
    ".plank/skills/notes/SKILL.md": "Write notes.",
  });
  setHooks(space, { PreToolUse: on('bash "$PLANK_PROJECT_DIR/guard.sh"') });
  configure(space, { a: mock() });
  const calls = [
    call("mcp__a__die"),
    leave("remove"),
    call("mcp__a__echo", { word: "forbidden" }),
    call("mcp__a__echo"),
    call("skill", { name: "notes" }),
  ];
  const { said } = await play(space, calls, { args: ["--worktree", "w"] });
  expect(said[1]).toStartWith("Removed worktree");
  expect(said[2]).toContain("blocked this call");
  expect(said[3]).toBe("echo {}");
  expect(said[4]).toContain("Write notes.");
});

test("UserPromptSubmit may refuse the task of /subagent", async () => {
  using space = workspace();
  setHooks(space, { UserPromptSubmit: on("if grep -q forbidden; then echo not that >&2; exit 2; fi") });
  const { requests, notices } = await play(space, [], { commands: ["/subagent Say forbidden"] });
  expect(notices.join()).toContain("refused the prompt: not that");
  expect(JSON.stringify(requests)).not.toContain("forbidden");
});
