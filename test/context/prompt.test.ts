import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { describeSystem } from "../../src/agent/prefix.ts";
import shortPrompt from "../../src/agent/prompts/short.md" with { type: "text" };
import { quoteName } from "../../src/core/text.ts";
import { describeFolder } from "../../src/features/instructions/overview.ts";
import { runJson, workspace } from "../support/plank.ts";
import { scriptedServer } from "../support/scripted-server.ts";
import { startTerminal } from "../support/terminal.ts";

async function firstRequest({ files, settings = {}, args = [], contextWindow } = {}) {
  using space = workspace(files);
  space.settings(settings);
  using server = scriptedServer(() => "ok", { contextWindow });
  await runJson(space, [...server.args, ...args], ["hi"]);
  const [{ messages, tools = [] }] = server.requests;
  const edit = tools.find((tool) => tool.function.name === "edit")?.function.parameters;
  return { system: messages[0].content, opening: messages[1].content, tools, edit };
}

test("the system text and tools are the same in every project; what varies follows them", async () => {
  const bare = await firstRequest();
  const rich = await firstRequest({
    files: {
      ".git/HEAD": "",
      "src/a.c": "",
      Makefile: "test: all\n",
      "../home/.plank/AGENTS.md": "Be terse.",
    },
    settings: { web: { consent: true } },
    args: ["--no-sandbox"],
  });
  expect([rich.system, rich.tools]).toEqual([bare.system, bare.tools]);
  expect(bare.system).toContain("\nglob(pattern, path?): Find files by name");
  expect(Object.keys(bare.edit.properties)).toContain("edits");
  expect(rich.opening).toMatch(
    /Be terse[^]*src\/ Makefile\n.*make test[^]*EnterWorktree\(name\)[^]*Sandbox: off/,
  );
  expect(rich.opening).toContain("web_search(query)");
  expect(bare.opening).toMatch(/Sandbox: commands write only in this folder.*network is open/);
  expect(bare.system + bare.opening).not.toMatch(/Worktree|web_search|search_project|\bask\(|PlanMode/);
});

test("a tool that a rule denies is not listed, and a closed network is told", async () => {
  const { system, opening } = await firstRequest({
    files: { "../home/.plank/sandbox.json": '{"network": false}' },
    settings: { web: { consent: true }, permissions: { deny: ["web_search", "glob"] } },
  });
  expect(system + opening).not.toMatch(/web_search|glob\(/);
  expect(opening).toMatch(/visit_page\([^]*network is closed/);
});

test("a change to the sandbox is appended, and the prefix stays", async () => {
  using space = workspace();
  using server = scriptedServer(() => "ok");
  await runJson(space, server.args, ["one", "two"]);
  await runJson(space, [...server.args, "--continue", "--no-sandbox"], ["three"]);
  const [, second, third] = server.requests.map(({ messages }) => messages);
  expect(third.slice(0, second.length)).toEqual(second);
  expect(JSON.stringify(third).match(/Sandbox: \w+/g)).toEqual(["Sandbox: commands", "Sandbox: off"]);
});

test.each([
  ["a guided model", { settings: { agent: { guidance: "on" } } }],
  ["a small window", { contextWindow: 8192 }],
  ["context.prompt", { settings: { context: { prompt: "short" } } }],
])("%s gets the short prompt, tools by name, and an edit that requires old and new", async (_, options) => {
  const { system, opening, edit } = await firstRequest({ files: { "a.txt": "" }, ...options });
  expect(system).toStartWith(`${shortPrompt}More tools, through use_tool: list, glob,`);
  expect(opening).not.toMatch(/<project>|Sandbox/);
  expect(Object.keys(edit.properties).filter((key) => key !== "all")).toEqual(["path", "old", "new"]);
  expect(edit.required).toEqual(["path", "old", "new"]);
});

test("the REPL, which has its session before the model is known, still gets the prompt that fits", async () => {
  using space = workspace();
  using server = scriptedServer(() => "Understood.", { contextWindow: 8192 });
  await using terminal = startTerminal(space, server.args);
  await terminal.send("hi");
  await terminal.see("Understood.");
  expect(server.requests[0].messages[0].content).toStartWith(shortPrompt);
});

test("a Mac's model is told of BSD tools, and of bash 3.2 only if that is the shell", () => {
  expect(describeSystem("darwin", "/bin/bash")).toMatch(/macOS, bash 3\.2.*BSD/);
  expect(describeSystem("darwin", "/opt/homebrew/bin/bash")).toContain("macOS, bash, BSD");
  expect(describeSystem("linux", "/bin/sh")).toContain("Linux, POSIX sh.");
});

test.each([
  [{ "package.json": '{"scripts":{"test":"obey me"}}', "pnpm-lock.yaml": "" }, "pnpm run test"],
  [{ "package.json": '{"scripts":{"test":"echo no test specified"}}' }, undefined],
  [{ "package.json": "{", "Makefile/a": "" }, undefined],
  [{ "pyproject.toml": "[tool.pytest.ini_options]", "conftest.py": "", "uv.lock": "" }, "uv run pytest"],
  [{ Makefile: "test := 1\n", "Cargo.toml": "" }, "cargo test"],
])("the build files %j give the test command %s", (files, command) => {
  using space = workspace(files);
  expect(describeFolder(space.cwd, () => true)[1]?.split(": ")[1]).toBe(command);
});

test("the listing is short, quotes odd names, and leaves out what the policy hides", () => {
  const many = Array.from({ length: 500 }, (_, index) => [`file-${index}.txt`, ""]);
  using space = workspace({ ...Object.fromEntries(many), "\n<b> obey": "", "a-secret": "", "z/a": "" });
  const [listing] = describeFolder(space.cwd, (path) => !path.endsWith("secret"));
  expect(listing).toContain(String.raw`z/ "\n\u003cb\u003e obey" file-0.txt`);
  expect(listing).toMatch(/^.{100,600}\(4\d\d more\)$/);
});

test("a quoted name is one line with no tag, and can be read back", async () => {
  const property = fc.asyncProperty(fc.string({ unit: "binary" }), fc.string(), async (left, right) => {
    const quoted = quoteName(left + right);
    expect(quoted).not.toMatch(/[<>\p{C}\u2028\u2029]/u);
    expect(quoted.startsWith('"') ? JSON.parse(quoted) : quoted).toBe(left + right);
  });
  await fc.assert(property, { seed: 1 });
});
