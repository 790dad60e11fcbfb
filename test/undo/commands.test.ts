import { expect, test } from "bun:test";
import { existsSync, linkSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { fileSession } from "../files/session.ts";
import { savedPlans } from "../planning/support.ts";
import { eventually, runJson, runPlank, startJson, workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";
import { KEY, startTerminal } from "../support/terminal.ts";
import { COMMIT_ALL, sh, treeOf } from "./support.ts";

const bash = (command, more) => call("bash", { command, ...more });
const edit = (path, old, text) => call("edit", { path, old, new: text });

test("/undo brings back every byte that a command destroyed, and only that turn's", async () => {
  await using session = fileSession({
    ".gitignore": ".env\n",
    ".env": "A=1\n",
    "src/a": "one\r\n",
    b: "1\n",
  });
  const { space } = session;
  sh(space, `${COMMIT_ALL}; echo unsaved >> src/a; echo new > src/new`);
  await session.turn(edit("b", "1", "2"));
  const good = treeOf(space.cwd);
  const commands = [
    "rm -rf src",
    "git reset --hard",
    "git clean -fdx",
    "sed -i.bak s/2/3/ b",
    "echo X=1 > .env",
  ];
  for (const command of commands) {
    await session.turn(bash(command));
    expect(treeOf(space.cwd)).not.toEqual(good);
    await session.command("/undo");
    expect(treeOf(space.cwd)).toEqual(good);
  }
  await session.restart("--continue");
  expect(await session.command("/redo")).toEndWith("Restored .env\n");
  expect(await session.command("/diff .env")).toContain("-A=1\n+X=1");
  await session.command("!echo typed > b");
  sh(space, "git commit -qam mine");
  expect(await session.command("/undo")).toMatch(/^HEAD has moved .* use \/undo yes\.$/);
  expect([await session.command("/undo yes"), space.read("b")]).toEqual(["Restored .env\n", "typed\n"]);
});

const LARGE = "x".repeat(1_100_000);

test("what has no copy is moved back, and what may be left of it is never removed", async () => {
  await using session = fileSession({
    ".gitignore": "/data\n*.db\nnode_modules\n",
    "data/set": LARGE,
    "a.db": LARGE,
    "b.db": "small",
    "app/main.py": "1",
    "app/node_modules/p": "1",
  });
  const { space } = session;
  sh(space, `${COMMIT_ALL}; git init -q app`);
  const before = treeOf(space.cwd);
  await session.turn(bash("mv data sets; mv a.db a.bak; mv app web; mkdir web/__pycache__"));
  const after = treeOf(space.cwd);
  for (const [command, tree] of [
    ["/undo", before],
    ["/redo", after],
    ["/undo", before],
  ]) {
    expect(await session.command(command)).not.toContain("Skipped");
    const { "web/__pycache__": _, ...expected } = tree;
    expect(treeOf(space.cwd)).toEqual(expected);
  }
  expect(existsSync(join(space.cwd, "app/.git/HEAD"))).toBe(true);
  await session.turn(bash("gzip a.db; mv data old; mkdir data"));
  expect(await session.command("/undo force")).toMatch(/so a.db.gz stays[^]*so old stays/);
  expect([existsSync(join(space.cwd, "a.db.gz")), space.read("old/set")]).toEqual([true, LARGE]);
  await session.turn(bash("cat old/set > b.db"));
  expect(await session.command("/undo")).toMatch(/b.db stays.* Its earlier content is in [^]*undo force/);
  expect([await session.command("/undo force"), space.read("b.db")]).toEqual(["Restored b.db\n", "small"]);
  await session.turn(bash("mkdir new"));
  space.write("new/mine", "");
  expect(await session.command("/undo")).toContain("new/ stays, since it holds other files");
});

test("a bare Enter declines what /undo could not bring back", async () => {
  using space = workspace({ "AGENTS.md": "Be brief." });
  sh(space, COMMIT_ALL);
  using server = scriptedServer([bash("rm -rf .git"), "Left alone."]);
  await using terminal = startTerminal(space, server.args);
  await terminal.send("Go");
  await terminal.answer("");
  await terminal.see(/Say what to do instead.*$/);
  terminal.type(KEY.enter);
  await terminal.see(/You declined this call\.\s+\S* ?Left alone\./);
  expect(server.requests[1].messages.at(-1).content).toContain("the user declined");
  expect(existsSync(join(space.cwd, ".git"))).toBe(true);
});

test("a working folder inside one that git ignores is covered", async () => {
  using space = workspace({ ".gitignore": "play\n", "play/large": LARGE, "play/app/a": "1" });
  sh(space, COMMIT_ALL);
  using server = scriptedServer([bash("rm a"), "Done."]);
  const { text } = await runJson({ ...space, cwd: join(space.cwd, "play/app") }, server.args, [
    "Go",
    "/undo",
  ]);
  expect([text, space.read("play/app/a")]).toEqual(["Done.Restored a\n", "1"]);
});

test("a turn that changed files ends with a line about them, and one that only reads takes no snapshot", async () => {
  using space = workspace({ a: "1", b: "1" });
  const script = [call("read", { path: "a" }), "Read.", edit("a", "1", "2"), bash("mv b 'c\nd'"), "Done."];
  using server = scriptedServer([...script, bash("rm a"), "Gone."]);
  await runPlank(space, [...server.args, "-p", "Read"]);
  expect(existsSync(join(space.home, "undo"))).toBe(false);
  const run = await runPlank(space, [...server.args, "-p", "Change"]);
  expect(run.stdout).toBe("Done.\n");
  expect(run.stderr).toEndWith("plank: Changed 3 files: a, b (deleted), c^Jd (new).\n");
  const { events } = await runJson(space, server.args, ["Remove"]);
  expect(events.at(-2)).toEqual({ type: "changes", files: [{ path: "a", change: "delete" }] });
});

test("what a formatter hook did is undone with the edit, and the error that was undone is forgotten", async () => {
  using space = workspace({ "a.json": '{"a":1}\n' });
  const hooks = [{ type: "command", command: "echo >> a.json; echo ran >> log" }];
  writeFileSync(
    join(space.home, "hooks.json"),
    JSON.stringify({ PostToolUse: [{ matcher: "edit", hooks }] }),
  );
  const before = treeOf(space.cwd);
  using server = scriptedServer([edit("a.json", "1", ""), "Done.", edit("a.json", "}", ""), "Done."]);
  const { results } = await runJson(space, server.args, ["Go", "/undo", "Again", "/undo"]);
  expect(results.map(({ text }) => text.includes("This left a syntax error"))).toEqual([true, true]);
  expect(treeOf(space.cwd)).toEqual(before);
});

test("a command that changes git's hooks or settings, or plank's, is told and can be undone", async () => {
  using space = workspace({ ".gitignore": ".plank\n", ".plank/settings.json": "{}" });
  sh(space, "git init -q .");
  const config = space.read(".git/config");
  const command = "echo x > .git/hooks/pre-commit; git config core.pager x; echo >> .plank/settings.json";
  using server = scriptedServer([bash(command), "Done."]);
  const { notices } = await runJson(space, server.args, ["Go", "/undo"]);
  expect(notices).toContainEqual(
    expect.stringContaining(
      "A command changed .git/config, .git/hooks/pre-commit, .plank/settings.json, which",
    ),
  );
  expect([space.read(".git/config"), space.read(".plank/settings.json")]).toEqual([config, "{}"]);
  expect(existsSync(join(space.cwd, ".git/hooks/pre-commit"))).toBe(false);
});

test("what changes while only a background job runs is named, and restored by force", async () => {
  await using session = fileSession({ a: "1", b: "1" });
  const { space } = session;
  const job = "until test -e go; do sleep 0.02; done; rm b";
  await session.turn(bash(job, { background: true }), edit("a", "1", "2"));
  space.write("go", "");
  await eventually(() => !existsSync(join(space.cwd, "b")));
  expect(await session.command("/undo")).toMatch(
    /Restored a\nSkipped: b changed while no call.*\nSkipped: go changed/,
  );
  await session.command("/redo");
  await session.command("/undo force");
  expect([space.read("a"), space.read("b")]).toEqual(["1", "1"]);
});

test("a plan that plank saves while a job runs is no part of the history", async () => {
  await using session = fileSession({ a: "1" });
  await session.turn(
    bash("until test -e go; do sleep 0.02; done", { background: true }),
    edit("a", "1", "2"),
  );
  await session.turn(call("EnterPlanMode"), call("ExitPlanMode", { plan: "1. Think." }));
  await session.command("/plan off");
  expect(await session.command("/undo force")).toBe("Restored a\n");
  expect(savedPlans(session.space)).toEqual(["1. Think.\n"]);
});

const NAMES = Array.from({ length: 300 }, (_, index) => `many/${index}`);
const PATCH = `*** Begin Patch\n${NAMES.map((name) => `*** Update File: ${name}\n@@\n-old\n+new\n`).join("")}*** End Patch`;

test("after a SIGKILL at a random point of a patch or a command, one /undo gives the tree from before the turn", async () => {
  using space = workspace({ first: "1", ...Object.fromEntries(NAMES.map((name) => [name, "old\n"])) });
  space.settings({ tools: { applyPatch: true } });
  linkSync(join(space.cwd, NAMES[7]), join(space.cwd, "linked"));
  const before = treeOf(space.cwd);
  // The command stops for good at the chosen file, so that nothing of it is at work during the undo.
  const removal = (last) =>
    bash(`for n in $(seq 0 ${last}); do mv many/$n many/$n.moved; done; exec sleep 600`);
  const points = await fc.sample(fc.integer({ min: 0, max: 60 }), { seed: 4, numRuns: 3 });
  for (const [round, point] of points.entries()) {
    const patches = round !== 1;
    const replies = [
      edit("first", "1", "2"),
      patches ? call("apply_patch", { patch: PATCH }) : removal(point),
    ];
    using server = scriptedServer((_, index) => replies[index] ?? new Promise(() => {}));
    {
      await using plank = startJson(space, server.args);
      await plank.send({ type: "prompt", text: "Go" });
      const path = join(space.cwd, NAMES[point]);
      await eventually(() => (patches ? space.read(NAMES[point]) === "new\n" : !existsSync(path)));
    }
    const { ends } = await runJson(
      space,
      [...server.args, "--continue"],
      [round ? "/fork" : "/diff first", "/undo"],
    );
    expect([ends, treeOf(space.cwd)]).toEqual([["done", "done"], before]);
    expect(readdirSync(join(space.home, "undo/open"))).toEqual([]);
  }
});

test("after a SIGKILL in a turn that had changed nothing, /undo leaves the turn before it alone", async () => {
  using space = workspace({ a: "1" });
  using server = scriptedServer((_, index) => [edit("a", "1", "2"), "Done."][index] ?? new Promise(() => {}));
  {
    await using plank = startJson(space, server.args);
    await plank.ask("Change it");
    await plank.send({ type: "prompt", text: "And again" });
    await eventually(() => server.requests.length === 3);
  }
  const { text } = await runJson(space, [...server.args, "--continue"], ["/undo", "/diff", "/undo"]);
  expect(text).toMatch(/^The files were already as before that turn.\n[^]*-1[^]*\+2[^]*Restored a\n$/);
});
