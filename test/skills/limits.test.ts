import { expect, test } from "bun:test";
import { parseSkill } from "../../src/features/skills/skill-file.ts";
import { play } from "../planning/support.ts";
import { workspace } from "../support/plank.ts";
import { call } from "../support/scripted-server.ts";

const skill = (fields) => `---\n${fields}\n---\nDo it.\n`;
const bash = (command) => call("bash", { command });
const write = (path) => call("write", { path, content: "x" });
const oksOf = ({ results }) => results.map(({ ok }) => ok);

test.each([
  ["Read Bash(git add:*) Bash(git status:*)", ["Read", "Bash(git add:*)", "Bash(git status:*)"]],
  ['[Read, "Bash(echo a, b)"]', ["Read", "Bash(echo a, b)"]],
  ["\n  - Grep\n  - mcp__wiki__*", ["Grep", "mcp__wiki__*"]],
  ["Bash(git add:*, Read", ["Bash(git add:*, Read"]],
  ["Bash (git add, Read", ["Bash (git add, Read"]],
  ["Bash[git:*], Read", ["Bash[git:*", "Read"]],
  ["", []],
])("allowed-tools: %j holds %j", (value, entries) => {
  expect(parseSkill(skill(`allowed-tools: ${value}`), "s").allowed).toEqual(entries);
});

test("allowed-tools holds for each turn that names the skill, by any road, and for no other", async () => {
  const fields = "allowed-tools: Bash(echo:*), Write(notes/**), NoSuchTool, Bash(touch";
  using space = workspace({ ".plank/skills/s/SKILL.md": skill(fields), "a.txt": "a" });
  const allowed = [bash("echo hi"), write("notes/n"), call("read", { path: "a.txt" })];
  const refused = [
    bash("echo hi; touch b"),
    write("b"),
    call("use_tool", { name: "delete_file", arguments: { path: "a.txt" } }),
    call("agent", { task: "Write b." }),
  ];
  const script = [...allowed, ...refused, "One.", write("c"), "Two.", write("b"), "Three."];
  const run = await play(space, script, ["/s", "Go on.", "$s"]);
  expect(oksOf(run)).toEqual([true, true, true, false, false, false, false, true, false]);
  expect(run.results[4].text).toContain("the skill s allows only reading, Bash(echo:*), Write(notes/**)");
  expect(run.notices.join()).toContain("lists NoSuchTool, Bash(touch, which plank cannot read");
  expect(() => space.read("b")).toThrow();
});

test("disallowed-tools holds once the model loads the skill, and allowed-tools approves nothing", async () => {
  const fields = "allowed-tools: Bash Write\ndisallowed-tools: Grep, Bash(touch";
  using space = workspace({ ".plank/skills/s/SKILL.md": skill(fields) });
  const search = call("search", { query: "Do" });
  const script = [search, call("skill", { name: "s" }), search, bash("echo hi"), write("b"), "Done."];
  const run = await play(space, script, ["Go."], ["--approve", "ask"]);
  expect(oksOf(run)).toEqual([true, true, false, false, false]);
  expect(run.results[3].text).toContain("the skill s forbids");
  expect(run.results[4].text).toContain("needs the user's approval");
});
