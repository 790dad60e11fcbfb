import { expect, test } from "bun:test";
import { existsSync, mkdirSync, readlinkSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { runJson, workspace } from "../support/plank.ts";
import { call } from "../support/scripted-server.ts";
import { startTerminal } from "../support/terminal.ts";
import { promptOf, strictServer } from "./support.ts";

const RULES = "# Règles\n\n- Use tabs.\n";
const agreeable = () => strictServer(() => "Understood.");

test("AGENTS.md is read from the repository's root down to the working folder", async () => {
  using space = workspace({
    "../AGENTS.md": "rule-above",
    ".git/HEAD": "",
    "AGENTS.md": "rule-root",
    "a/b/AGENTS.md": "rule-near",
    "c/AGENTS.md": "rule-beside",
  });
  using server = agreeable();
  await runJson(space, [...server.args, "--chdir", "a/b"], ["hi"]);
  expect(promptOf(server.steps[0]).match(/rule-\w+/g)).toEqual(["rule-root", "rule-near"]);
});

test("it reads the same however it was saved, and a change counts from the next session", async () => {
  const wide = Buffer.from(`\uFEFF${RULES}`, "utf16le");
  const forms = [
    RULES,
    `\uFEFF${RULES.replaceAll("\n", "\r\n")}`,
    wide,
    Buffer.from(wide).swap16(),
    Buffer.from(RULES, "latin1"),
  ];
  using space = workspace();
  using server = agreeable();
  for (const form of forms) {
    space.write("AGENTS.md", form);
    await runJson(space, server.args, ["hi"]);
    expect(promptOf(server.steps.at(-1))).toContain(`">\n${RULES}</instructions>`);
  }
  space.write("AGENTS.md", "Use spaces.");
  await runJson(space, [...server.args, "--continue"], ["hi", "/new", "hi"]);
  expect(server.steps.slice(-2).map((body) => promptOf(body).includes("Use spaces."))).toEqual([false, true]);
});

test.each([
  ["../outside.md", "outside the project"],
  [".env", "not read without asking"],
  [".git/config", "not read without asking"],
  ["missing.md", "no such file"],
  ["docs", "not a regular file"],
  ["AGENTS.md", "too many levels"],
])("a link to %s is left out with a warning", async (target, cause) => {
  using space = workspace({
    "../outside.md": "private",
    ".env": "private",
    ".git/config": "# private",
    "docs/a": "",
  });
  symlinkSync(target, join(space.cwd, "AGENTS.md"));
  using server = agreeable();
  const run = await runJson(space, server.args, ["hi"]);
  expect(run.ends).toEqual(["done"]);
  expect(run.notices.join()).toContain(cause);
  expect(promptOf(server.steps[0])).not.toContain("<instructions");
});

test("CLAUDE.md is linked once, and never by a headless run", async () => {
  using space = workspace({ "CLAUDE.md": RULES });
  using server = agreeable();
  const link = join(space.cwd, "AGENTS.md");
  const visit = async () => {
    await using terminal = startTerminal(space, server.args);
    await terminal.send("hi");
    await terminal.see("Understood.");
  };
  await runJson(space, server.args, ["hi"]);
  expect(existsSync(link)).toBe(false);
  await visit();
  expect(readlinkSync(link)).toBe("CLAUDE.md");
  rmSync(link);
  await visit();
  expect(server.steps.map((body) => promptOf(body).includes("Use tabs."))).toEqual([false, true, false]);
});

test("a project with neither is asked once, and a no stands", async () => {
  using space = workspace();
  mkdirSync(join(space.cwd, ".git"));
  using server = agreeable();
  await using first = startTerminal(space, server.args);
  await first.answer("n");
  await first.see("will not ask again");
  await using second = startTerminal(space, server.args);
  await second.send("hi");
  expect(await second.see("Understood.")).not.toContain("AGENTS.md");
});

test("a yes does what /init does", async () => {
  using space = workspace({ "package.json": "{}" });
  using server = strictServer((step) =>
    step === 0 ? call("write", { path: "AGENTS.md", content: RULES }) : "Written.",
  );
  await using terminal = startTerminal(space, server.args);
  await terminal.answer("y");
  await terminal.see("Written.");
  expect(space.read("AGENTS.md")).toBe(RULES);
  await runJson(space, server.args, ["/init"]);
  const [offered, typed] = [server.steps[0], server.steps[2]].map(
    (body) => /Write an AGENTS.*?path is AGENTS\.md/s.exec(promptOf(body))[0],
  );
  expect(offered).toBe(typed);
});

test("a yes starts the turn when a question of trust follows it", async () => {
  const hooks = { Stop: [{ hooks: [{ type: "command", command: "true" }] }] };
  using space = workspace({ "package.json": "{}", ".plank/hooks.json": JSON.stringify({ hooks }) });
  using server = strictServer(() => "Written.");
  await using terminal = startTerminal(space, server.args);
  await terminal.see("write one?");
  await terminal.answer("y");
  await terminal.see("Trust this file?");
  await terminal.answer("n");
  await terminal.see("Written.");
  expect(promptOf(server.steps[0])).toContain("path is AGENTS.md");
});

test("a linked AGENTS.md is read in every session, and /new stays in plan mode", async () => {
  using space = workspace({ "CLAUDE.md": "Use tabs." });
  symlinkSync("CLAUDE.md", join(space.cwd, "AGENTS.md"));
  using server = agreeable();
  const run = await runJson(space, server.args, ["/checkpoint", "/plan on", "one", "/new", "two"]);
  expect(run.ends).toEqual(Array(5).fill("done"));
  expect(server.requests).toHaveLength(2);
  for (const body of server.requests) {
    expect(promptOf(body)).toMatch(/Use tabs[^]*plan mode/i);
  }
});

test("the user's own AGENTS.md comes first, and may be a link to anywhere", async () => {
  using space = workspace({ "AGENTS.md": "rule-project", "../dotfiles/agents.md": "rule-personal" });
  symlinkSync(join(space.root, "dotfiles/agents.md"), join(space.home, "AGENTS.md"));
  using server = agreeable();
  await runJson(space, server.args, ["hi"]);
  expect(promptOf(server.steps[0]).match(/rule-\w+/g)).toEqual(["rule-personal", "rule-project"]);
});

test("a folder's AGENTS.md is shown once, when a file beneath it is first touched", async () => {
  using space = workspace({
    "AGENTS.md": "rule-root",
    "top.txt": "x",
    "packages/AGENTS.md": "rule-packages",
    "packages/api/AGENTS.md": "rule-api",
    "packages/api/src/a.txt": "x",
    "packages/web/AGENTS.md": `rule-web ${"long ".repeat(5000)}rule-end`,
    "node_modules/dep/AGENTS.md": "rule-foreign",
    "node_modules/dep/a.txt": "x",
    "linked/a.txt": "x",
    "../outside.md": "rule-outside",
  });
  symlinkSync(join(space.root, "outside.md"), join(space.cwd, "linked/AGENTS.md"));
  const reads = (...paths) => ({ calls: paths.flatMap((path) => call("read", { path }).calls) });
  const script = [
    reads("top.txt", "node_modules/dep/a.txt", "linked/a.txt"),
    reads("packages/api/src/a.txt", "packages/api/src/a.txt", "linked/a.txt"),
    "ok",
    call("edit", { path: "packages/api/src/a.txt", old: "x", new: "y" }),
    call("write", { path: "packages/web/b.txt", content: "x" }),
    "ok",
  ];
  using server = strictServer((step) => script[step]);
  const { notices } = await runJson(space, server.args, ["one"]);
  await runJson(space, [...server.args, "--continue"], ["two"]);
  const rules = server.steps.map((body) =>
    promptOf(body)
      .match(/(?<=rule-)\w+/g)
      .join(),
  );
  expect(rules).toEqual(["root", "root", ...Array(3).fill("root,packages,api"), "root,packages,api,web"]);
  expect(promptOf(server.steps.at(-1))).toContain("cut short");
  expect(notices.filter((text) => text.includes("outside the project"))).toHaveLength(1);
});
