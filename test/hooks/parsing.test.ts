import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { parseHooks } from "../../src/features/hooks/hooks-file.ts";
import { matches } from "../../src/features/hooks/matcher.ts";

const findTool = (written) => ({ grep: "search", bash: "bash" })[written.toLowerCase()];

test.each([
  ["", "read", true],
  ["*", "read", true],
  [".*", "read", true],
  ["bash|edit", "bash_status", false],
  ["Bash, Edit", "edit", true],
  ["Grep", "search", true],
  ["^(Grep|mcp__.*)$", "search", true],
  ["bash*", "bash_stop", true],
  ["mcp__git", "mcp__git__log", true],
  ["mcp__git", "mcp__github__log", false],
  ["mcp__git__* | edit", "mcp__git__log", true],
  ["mcp__\\w*__log", "mcp__git__log", true],
])("the matcher %j against %s is %p", (matcher, tool, expected) => {
  expect(matches(matcher, tool, findTool)).toBe(expected);
});

test.each([
  [[{ matcher: "bash", hooks: [{ type: "command", command: "x", timeout: 5 }] }]],
  [{ Matcher: ["bash"], Hooks: { Command: "x", Timeout: "5" } }],
  [[{ matcher: "bash", command: "x", timeout: "5s" }]],
  [[{ matcher: "bash", timeout: 5, hooks: ["x"] }]],
])("%j is the same hook", (value) => {
  expect(parseHooks([{ name: "hooks.pre_tool_use", value }])).toEqual({
    hooks: [{ event: "PreToolUse", matcher: "bash", command: "x", timeoutSeconds: 5, failClosed: false }],
    problems: [],
  });
});

test("whatever stands beside a hook, the hook is kept", async () => {
  const key = fc.constantFrom("matcher", "hooks", "type", "command", "timeout", "failClosed");
  const neighbour = fc.oneof(fc.jsonValue(), fc.dictionary(key, fc.jsonValue()));
  const property = fc.property(neighbour, (other) => {
    const { hooks } = parseHooks([{ name: "Stop", value: [other, { command: "mine" }] }]);
    expect(hooks.at(-1)).toMatchObject({ command: "mine", matcher: "", timeoutSeconds: 60 });
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});
