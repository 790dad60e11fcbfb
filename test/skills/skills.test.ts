import { expect, test } from "bun:test";
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { runJson, runPlank, workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";
import { startTerminal } from "../support/terminal.ts";

const skill = (body, fields = "description: Does it.") => `---\n${fields}\n---\n${body}\n`;
const USER = "../home/.plank/skills";
const sent = (server, index = -1) => JSON.stringify(server.requests.at(index).messages);
const count = (text, part) => text.split(part).length - 1;

test("a skill is loaded once, before the message that asked, also after a resume", async () => {
  using space = workspace({ ".plank/skills/tidy/SKILL.md": skill("TIDY-BODY") });
  using server = scriptedServer(["a", call("skill", { name: "tidy" }), "b", "c"]);
  const run = await runJson(space, server.args, ["Use $tidy, please.", "/tidy again"]);
  await runJson(space, [...server.args, "--continue"], ["$tidy once more"]);
  expect(sent(server, 0)).toMatch(/TIDY-BODY.*Use \$tidy, please\./);
  expect(run.results[0].text).toContain("already loaded");
  expect(sent(server)).toContain("once more");
  expect(count(sent(server), "TIDY-BODY")).toBe(1);
  expect(count(sent(server), "tidy: Does it.")).toBe(1);
});

test("code, unknown names and piped text load nothing", async () => {
  using space = workspace({ ".plank/skills/tidy/SKILL.md": skill("TIDY-BODY") });
  using server = scriptedServer(() => "ok");
  const prompt = "See `$tidy` and $nothing\n```sh\necho $tidy\n```";
  const run = await runJson(space, server.args, [prompt]);
  expect(run.notices).toEqual([]);
  expect(server.requests[0].messages.at(-1).content).toEndWith(prompt);
  await runPlank(space, [...server.args, "-p", "Read this."], { input: "use $tidy" });
  expect(sent(server)).toContain("use $tidy");
  expect(sent(server, 0) + sent(server, 1)).not.toContain("TIDY-BODY");
});

test("200 skills leave the prefix alone, and add one line", async () => {
  const many = Array.from({ length: 200 }, (_, index) => [`${USER}/s${index}/SKILL.md`, skill("Do.")]);
  using server = scriptedServer(() => "ok");
  for (const files of [[], many]) {
    using space = workspace(Object.fromEntries(files));
    await runJson(space, server.args, ["Hello."]);
  }
  const [without, withSkills] = server.requests;
  expect([withSkills.messages[0], withSkills.tools]).toEqual([without.messages[0], without.tools]);
  expect(sent(server, 1)).toContain("many skills");
  expect(sent(server, 1).length - sent(server, 0).length).toBeLessThan(120);
});

test("every folder is read, the nearer skill wins, and a command is never shadowed", async () => {
  using space = workspace({
    [`${USER}/code-review/SKILL.md`]: skill("MY-REVIEW of $ARGUMENTS"),
    [`${USER}/both/SKILL.md`]: skill("FAR"),
    ".agents/skills/both/SKILL.md": skill("NEAR"),
    "../home/.agents/skills/shared/skill.md": skill("SHARED"),
    ".plank/skills/help/SKILL.md": skill("SHADOW"),
    ".plank/skills/hooks/SKILL.md": skill("SHADOW"),
  });
  using server = scriptedServer(() => "ok");
  const prompts = [
    "/help",
    "/hooks",
    "/code-review a.ts $&",
    "Use $both, $shared and $performance-investigation.",
  ];
  await runJson(space, server.args, prompts);
  expect(server.requests).toHaveLength(2);
  expect(sent(server)).toMatch(/MY-REVIEW of a\.ts \$&.*NEAR.*SHARED.*Measure first/);
  expect(sent(server)).not.toMatch(/FAR|SHADOW|Review the change/);
});

test("the tool lists, loads a long skill whole, and keeps off what is for the user", async () => {
  const long = Array.from({ length: 400 }, (_, index) => `Step ${index} of it.`).join("\n");
  using space = workspace({
    ".plank/skills/long/SKILL.md": skill(long),
    ".plank/skills/deploy/SKILL.md": skill("DEPLOY", "disable-model-invocation: true"),
  });
  const names = [undefined, "deploy", "lnog", "long"];
  using server = scriptedServer([...names.map((name) => call("skill", { name })), "ok"], {
    contextWindow: 16384,
  });
  const { results } = await runJson(space, server.args, ["Go."]);
  expect(results[0].text).toMatch(/^code-review: .*\nlong: Does it\.\nperformance-investigation: .*$/);
  expect(results[1].text).toStartWith("Tool error: only the user");
  expect(results[2].text).toContain("Did you mean long?");
  expect(sent(server)).toContain(JSON.stringify(long).slice(1, -1));
  expect(sent(server)).not.toMatch(/DEPLOY|deploy: /);
});

test("a short skill outlives a compaction, and a long one can be loaded again", async () => {
  using space = workspace({
    ".plank/skills/short/SKILL.md": skill("SHORT-BODY"),
    ".plank/skills/long/SKILL.md": skill(`LONG-BODY ${"word ".repeat(2000)}`),
  });
  using server = scriptedServer(() => "The work so far is done. ".repeat(10), { contextWindow: 32768 });
  await runJson(space, server.args, ["$short $long", "Two.", "/compact", "Three.", "Use $short and $long."]);
  expect([count(sent(server, -2), "SHORT-BODY"), count(sent(server, -2), "LONG-BODY")]).toEqual([1, 0]);
  expect([count(sent(server), "SHORT-BODY"), count(sent(server), "LONG-BODY")]).toEqual([1, 1]);
});

test("a broken skill is named and affects only itself, and loose front matter keeps its tool limits", async () => {
  using space = workspace({
    ".plank/skills/code-review/SKILL.md": "---\nname: code-review\nUnclosed.",
    ".plank/skills/brief/SKILL.md": skill("BRIEF", "description: Review: be brief\ntools: [read]"),
  });
  using server = scriptedServer(() => "ok");
  const run = await runJson(space, server.args, ["/code-review", "/brief"]);
  expect(run.ends).toEqual(["error", "done"]);
  expect(run.notices[0]).toMatch(/code-review\/SKILL\.md is skipped: .*no closing/);
  expect(sent(server)).toMatch(/brief: Review: be brief.*tools: read\\nBRIEF/);
});

test("a project's link brings in neither a secret nor a file from outside", async () => {
  using space = workspace({ ".env": "PRIVATE=1", "../diary.md": "PRIVATE", "docs/fine.md": "FINE" });
  for (const [name, target] of Object.entries({ env: ".env", diary: "../diary.md", fine: "docs/fine.md" })) {
    mkdirSync(join(space.cwd, ".plank/skills", name), { recursive: true });
    symlinkSync(join(space.cwd, target), join(space.cwd, ".plank/skills", name, "SKILL.md"));
  }
  using server = scriptedServer(["ok"]);
  const run = await runJson(space, server.args, ["$env $diary $fine", "/skills"]);
  expect(sent(server)).toContain("FINE");
  expect(sent(server) + run.stdout).not.toContain("PRIVATE");
  expect(run.text).toMatch(/diary\/SKILL\.md is skipped.*env\/SKILL\.md is skipped/s);
});

test("skills.enabled false removes the tool, the commands and $", async () => {
  using space = workspace();
  space.settings({ skills: { enabled: false } });
  using server = scriptedServer(["ok"]);
  const run = await runJson(space, server.args, ["/code-review", "$code-review"]);
  expect(run.ends).toEqual(["error", "done"]);
  expect(sent(server)).not.toMatch(/skill/i);
});

test("Tab completes a $name", async () => {
  using space = workspace();
  using server = scriptedServer([]);
  await using terminal = startTerminal(space, server.args);
  await terminal.ready();
  terminal.type("Use $perf\t");
  expect(await terminal.see("Use $performance-investigation").then(() => server.requests)).toEqual([]);
});
