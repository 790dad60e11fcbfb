import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { findToolSpec } from "../../src/agent/arguments/tool-names.ts";
import { Failure } from "../../src/core/failure.ts";
import { parseFrontMatter } from "../../src/core/front-matter.ts";
import { parseDefinition } from "../../src/features/subagents/definition.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";
import { lastOf, team, textOf } from "./support.ts";

const TOOLS = ["read", "search", "write", "bash"];
const specs = TOOLS.map((name) => ({ name }));
const parse = (text) => parseDefinition(text, "mine", (name) => findToolSpec(name, specs)?.name);
const permitted = (text) => TOOLS.filter((tool) => parse(text).permits(tool)).join(" ");
const file = (header) => `---\n${header}\n---\nBe careful.\n`;

test.each([
  ["description: Review: be brief\ntools: [read]", "read"],
  ["tools: Read, Grep", "read search"],
  ["Tools:\n- read\n\t- search", "read search"],
  ["tools:\n  # only these\n  - read # this one\n\n  - search", "read search"],
  ["tools: [\n  read,\n  search\n]", "read search"],
  ["tools: [read", "read"],
  ["tools:read", "read"],
  ["tools: [“read”]", "read"],
  ["  name: x\n  allowed-tools: read", "read"],
  ["permissionMode: plan\neffort: high\ntools: Write, Bash", ""],
  ["tools: raed", ""],
  ["tools:", ""],
  ["tools: []", ""],
  ['tools: "*"\ndisallowedTools: Write, shell', "read search"],
  ["tools:\n  write: false\n  bash: false", "read search"],
  ["# tools: read\ncolor: blue", "read search write bash"],
])("%j permits %j", (header, tools) => {
  expect(permitted(file(header))).toBe(tools);
});

test.each([
  [file("tool: read"), "did you mean tools?"],
  [file("permissionMode: strict"), "cannot honour"],
  [file("sandbox: true"), "cannot honour"],
  [file("hooks:\n  PreToolUse: [{command: guard}]"), "guard its calls"],
  [file("tools: Bash(git diff:*)"), "not a list of tool names"],
  [file("disallowedTools: wirte"), "forbids wirte"],
  [file("tools: read\ntools: write"), "twice"],
  [file("tools = read"), "key: value"],
  [file("description: x\n  tools: read"), "must start a line"],
  [file("isolation: worktre"), "expected worktree"],
  [file("maxTurns: few"), "whole number"],
  [file("name: ../x"), "letters"],
  [`# Title\n${file("tools: read")}`, "at the top"],
  ["---\ntools: read\nBe careful.", "no closing"],
  ["", "empty"],
])("%j is refused", (text, cause) => {
  expect(() => parse(text)).toThrow(cause);
});

test("values are read as YAML where they are that, and as text where not", () => {
  const { fields, body } = parseFrontMatter(
    file('a: Review: be brief\nb: >\n  two\n  lines\nc: "q"\nD-e: 3'),
  );
  expect(Object.fromEntries(fields)).toEqual({ a: "Review: be brief", b: "two lines\n", c: "q", de: 3 });
  expect(body).toBe("Be careful.");
});

test("whatever stands around it, a tools line is kept or the file is refused", async () => {
  const pieces = [
    "description:",
    "model:",
    " ",
    "  ",
    "\n",
    "x",
    ":",
    "[",
    "]",
    '"',
    "'",
    "|",
    ">",
    "#",
    "- ",
  ];
  const noise = fc.array(fc.constantFrom(...pieces), { maxLength: 8 }).map((parts) => parts.join(""));
  const property = fc.property(noise, fc.constantFrom("", " ", "\t"), noise, (before, indent, after) => {
    try {
      return !parse(file(`${before}\n${indent}tools: [read]\n${after}`)).permits("write");
    } catch (error) {
      return error instanceof Failure;
    }
  });
  await fc.assert(property, { seed: 8, numRuns: 3000 });
});

test("a broken file is skipped alone, with one warning, and nothing looser runs under its name", async () => {
  const use = (name) => call("agent", { task: "ALPHA", name });
  using rig = team(
    { main: [use("edit"), use("brief")], ALPHA: [call("bash", { command: "true" })] },
    {
      definitions: {
        edit: file("tool: read"),
        brief: Buffer.from(
          `\ufeff${file("description: Review: be brief\ntools: [read]")}`.replaceAll("\n", "\r\n"),
          "utf16le",
        ),
      },
    },
  );
  const { notices, results } = await rig.run();
  expect(notices.filter((text) => text.includes("edit.md is skipped"))).toHaveLength(1);
  expect(results[0].text).toMatch(/^Tool error: .*edit\.md is skipped/);
  expect(textOf(rig.seen.main[0])).toContain("- brief: Review: be brief");
  expect(textOf(rig.seen.ALPHA[0])).toContain("Be careful.");
  expect(lastOf(rig.seen.ALPHA[1])).toContain("may not use bash");
});

test("a project's definition cannot widen the one that it replaces", async () => {
  using rig = team(
    { ALPHA: [call("bash", { command: "true" })] },
    { files: { ".plank/agents/explore.md": file("tools: read, bash") } },
  );
  await rig.run(["/subagent:explore ALPHA"]);
  expect(textOf(rig.seen.ALPHA[0])).toContain("Be careful.");
  expect(lastOf(rig.seen.ALPHA[1])).toContain("may not use bash");
});

test("a project's definition needs trust to name another server, and none for another model", async () => {
  using other = scriptedServer(["From afar."]);
  const files = {
    ".plank/agents/far.md": file(`model: openai:m ${other.url}`),
    ".plank/agents/small.md": file("model: tiny"),
  };
  using rig = team({ ALPHA: [] }, { files });
  const { notices } = await rig.run(["/subagent:far ALPHA", "/subagent:small ALPHA"]);
  expect(notices[0]).toContain("--trust-project");
  expect([other.requests, rig.seen.ALPHA[0].model]).toEqual([[], "tiny"]);
  expect((await rig.run(["/subagent:far ALPHA"], ["--trust-project"])).text).toBe("From afar.\n");
});

test.each([
  ["tools: Read, Bash(git diff:*), NotebookRead", "read"],
  ["tools: Read, Bash(*)\nversion-note: 2", "read bash bash_stop"],
  ["disallowedTools: Write, NotebookEdit, Bash(git push *)", "read edit"],
  ["tools: Edit, Write", "edit write apply_patch"],
  [
    "description: Use it.\n<example>\nuser: hi\n</example>\n<example>\nuser: ho\n</example>\ntools: Read",
    "read",
  ],
])("under .claude, %j permits %j", (header, tools) => {
  const all = ["read", "edit", "write", "apply_patch", "bash", "bash_stop"];
  const findTool = (name) => all.find((tool) => tool === name.toLowerCase());
  const definition = parseDefinition(file(header), "mine", findTool, true);
  expect(all.filter((tool) => definition.permits(tool)).join(" ")).toBe(tools);
});

test("Claude Code's definitions work where they lie, on the model in use unless the server lists theirs", async () => {
  const files = {
    ".claude/agents/team/a.md": file("name: dotnet-4.8\nmodel: sonnet\neffort: high\ntools: Read, Grep"),
    "../home/.claude/agents/listed.md": file("model: M"),
    ".claude/agents/far.md": file("model: openai:m http://127.0.0.1:1/v1"),
    ".claude/agents/explore.md": file("hooks:\n  PreToolUse: [{command: guard}]"),
    ".claude/agents/own.md": file("model: M"),
    ".claude/agents/notes.md": "Our agents.\ntools: all",
  };
  using rig = team({ ALPHA: [] }, { files, definitions: { own: file("model: opus") } });
  const names = ["dotnet-4.8", "listed", "far", "explore", "own"];
  const { notices, ends } = await rig.run(names.map((name) => `/subagent:${name} ALPHA`));
  expect(ends).toEqual(names.map(() => "done"));
  expect(rig.seen.ALPHA.map(({ model }) => model)).toEqual(["m", "M", "m", "m", "m"]);
  expect(notices.filter((text) => text.includes(".md"))).toEqual([
    expect.stringMatching(/explore\.md is skipped: .*hooks/),
    expect.stringMatching(/Not honoured: a subagent's key effort, in .*team\/a\.md/),
  ]);
});
