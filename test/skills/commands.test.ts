import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { filledBody, inlineCommands } from "../../src/features/skills/placeholders.ts";
import { parseSkill } from "../../src/features/skills/skill-file.ts";
import { play, textOf } from "../planning/support.ts";
import { workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";
import { startTerminal } from "../support/terminal.ts";

const file = (fields, body) => `---\n${fields}\n---\n${body}\n`;
const parse = (text, format) => parseSkill(text, "s", "/skills/s/SKILL.md", format);
const CLAUDE = { isClaude: true };
const COMMAND = { isCommand: true };

test.each([
  ["$0|$1|$2|$ARGUMENTS[1]", `"a b" c`, CLAUDE, "a b|c|$2|c"],
  ["$1|$2", "a b", COMMAND, "a|b"],
  ["$0|$1", "a b", COMMAND, "a|b"],
  ["$0|$1", "don't won't", CLAUDE, "don't|won't"],
  ["$0 \\$1.00 \\$HOME $1x", "$1 b", CLAUDE, "$1 $1.00 \\$HOME $1x"],
  ["${CLAUDE_SKILL_DIR}/x ${CLAUDE_PROJECT_DIR} ${OTHER}", "", {}, "/skills/s/x /p ${OTHER}"],
  ["$1\n```\nawk '{print $1}'\n```", "a b", {}, "b\n```\nawk '{print $1}'\n```"],
  [file("arguments: [issue, branch]", "$issue|$branch|$issues"), "7", CLAUDE, "7||$issues"],
])("%j with the arguments %j", (text, args, format, expected) => {
  expect(filledBody(parse(text, format), { args, project: "/p", sessionId: "id" })).toBe(expected);
});

test("a folder's name stays text in a skill's command, inside quotes or not", async () => {
  const skill = parse(
    "!`printf '%s|' ${CLAUDE_PROJECT_DIR}/x \"${CLAUDE_PROJECT_DIR}/x\" '${CLAUDE_PROJECT_DIR}/x'`",
    CLAUDE,
  );
  const property = fc.property(fc.string({ unit: fc.constantFrom(..."a '\"$`\\;*".split("")) }), (name) => {
    const [{ line }] = inlineCommands(skill, { args: "", project: `/${name}`, sessionId: "id" });
    expect(Bun.spawnSync(["bash", "-c", line]).stdout.toString()).toBe(`/${name}/x|`.repeat(3));
  });
  await fc.assert(property, { seed: 1, numRuns: 30 });
});

test("a command is listed, completed and sent with its arguments in the REPL", async () => {
  using space = workspace({
    ".claude/commands/git/fix.md": file(
      "description: Fix an issue\nargument-hint: [number]",
      "FIX #$ARGUMENTS",
    ),
    "../home/.plank/commands/spec.plan.md": "PLAN $1 then $2",
  });
  using server = scriptedServer(["Fixed.", "Planned."]);
  await using terminal = startTerminal(space, server.args, { rows: 100 });
  await terminal.send("/help");
  await terminal.see(/\/git:fix \[number\] +Fix an issue/);
  await terminal.ready();
  terminal.type("/git:f\t");
  await terminal.see("› /git:fix");
  terminal.type(" 42\r");
  await terminal.see(/Loaded the command \/git:fix\.[^]*Fixed\./);
  await terminal.send('/spec.plan "a b" c');
  await terminal.see("Planned.");
  expect(textOf(server.requests[1])).toMatch(/FIX #42.*PLAN a b then c/s);
});

test("commands come from four folders, are not advertised to the model, and take no name that is in use", async () => {
  using space = workspace({
    "../home/.claude/commands/a.md": "FAR",
    ".claude/commands/a.md": "A-BODY",
    "../home/.claude/commands/b.md": "B-BODY",
    ".claude/commands/c.md": "FAR",
    ".plank/commands/c.md": "C-BODY",
    ".claude/commands/01-修复.md": Buffer.from(
      `\ufeff${file("name: other", "D-BODY").replaceAll("\n", "\r\n")}`,
      "utf16le",
    ),
    ".claude/commands/help.md": "FAR",
    ".claude/commands/code-review.md": "---\nUnclosed.",
  });
  const prompts = ["/notes.txt is broken", "/help", "/a", "/b", "/c", "/01-修复", "/code-review"];
  const run = await play(space, () => "ok", prompts);
  expect(run.ends).toEqual(prompts.map(() => "done"));
  expect(run.notices[0]).toMatch(/code-review\.md is skipped: .*no closing/);
  expect(textOf(run.requests.at(-1))).toMatch(/A-BODY.*B-BODY.*C-BODY.*D-BODY.*Review the change/s);
  expect(textOf(run.requests.at(-1))).not.toContain("FAR");
  expect(textOf(run.requests[0])).not.toMatch(/Load a skill with|has many skills|BODY/);
});

test("a command's own commands and files pass the gate, and its arguments stay text", async () => {
  using space = workspace({
    ".claude/commands/s.md": "Said: !`echo OUT-$1`\nAnd: !`touch made`\nSee @notes.md and @.env",
    "notes.md": "NOTES",
    ".env": "PRIVATE=1",
  });
  space.settings({ "permissions.deny": ["bash(touch made)"] });
  const run = await play(space, () => "ok", ["/s one", "/s $(touch${IFS}other)"]);
  expect(textOf(run.requests[0])).toMatch(/gave:.*OUT-one.*Tool error.*NOTES/s);
  expect(textOf(run.requests[1])).toContain("was not run, because the shell");
  expect(textOf(run.requests[1])).not.toContain("PRIVATE");
  expect(["made", "other"].filter((name) => existsSync(join(space.cwd, name)))).toEqual([]);
});

test("under .claude, allowed-tools neither restricts nor approves; elsewhere a refusal names it", async () => {
  const fields = "allowed-tools: Bash(git status:*), Bash(touch:*)";
  using space = workspace({
    ".claude/skills/s/SKILL.md": file(
      `${fields}\nhooks:\n  Stop: []`,
      "Run ${CLAUDE_SKILL_DIR}/x on $1. !`echo FRESH`",
    ),
    "../home/.claude/skills/own/SKILL.md": file("description: Mine.", "FAR"),
    "../home/.plank/skills/own/SKILL.md": file(fields, "OWN"),
  });
  space.settings({ "permissions.ask": ["bash(touch *)"] });
  const write = (path) => call("write", { path, content: "x" });
  const load = call("skill", { name: "s", args: "a b" });
  const script = [load, write("a"), call("bash", { command: "touch b" }), "One.", write("c"), "Two."];
  const run = await play(space, script, ["Go.", "/own"]);
  expect(run.notices[0]).toMatch(/Not honoured: a skill's own hooks.*skills\/s\/SKILL\.md/);
  expect(run.results.map(({ ok }) => ok)).toEqual([true, true, true, false, false]);
  expect(run.results[0].text).toContain(`Run ${space.cwd}/.claude/skills/s/x on b.`);
  expect(textOf(run.requests[1])).toMatch(/gave:.*FRESH/s);
  expect(run.results[4].text).toContain("(its allowed-tools)");
});
