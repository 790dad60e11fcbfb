import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { worktreeAt, worktreeNamed } from "../../src/core/worktree.ts";
import { isSafeName } from "../../src/features/worktrees/state.ts";
import { findBoundary, worktreeBoundary } from "../../src/safety/sandbox/roots.ts";
import { seatbelt } from "../../src/safety/sandbox/seatbelt.ts";
import { bash, guardedSpace, play, write } from "../safety/support.ts";
import { runJson, workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";
import { startTerminal } from "../support/terminal.ts";
import { enter, leave, repository, sessionOf } from "./support.ts";

const W = ".plank/worktrees/w";

test("every tool follows the move, and the main checkout is closed until the model leaves", async () => {
  using space = repository({ ".gitignore": "!.plank/worktrees/\n" });
  const { oks, texts } = await play(space, [
    enter(),
    call("edit", { path: "a.txt", old: "main", new: "moved" }),
    call("search", { query: "moved" }),
    bash("pwd; git branch --show-current"),
    "!touch typed",
    write(join(space.cwd, "new")),
    bash(`echo x > ${space.cwd}/a.txt`),
    call("run_python", { script: "open('new', 'w')", cwd: space.cwd }),
    leave("keep"),
    bash("git status --porcelain; touch back"),
  ]);
  expect(oks).toEqual([true, true, true, true, false, false, false, true, true]);
  expect(texts[2]).toStartWith("a.txt:1:moved");
  expect(texts[3]).toContain(`${space.tree}\nworktree-w`);
  expect(texts[4]).toContain(`Write inside your worktree, ${space.tree}`);
  expect(texts[5]).toContain(`does not let commands write to ${space.cwd}/a.txt`);
  expect([space.read("a.txt"), space.read(`${W}/a.txt`), space.has(`${W}/typed`)]).toEqual([
    "main\n",
    "moved\n",
    true,
  ]);
  expect(space.shell("git status --porcelain")).toBe("?? back\n");
});

test("a main checkout in a temp folder is closed too, and commands still have a temp folder", async () => {
  using space = workspace({ "a.txt": "main\n" });
  Bun.spawnSync(
    ["sh", "-c", "git init -q; git add .; git -c user.name=t -c user.email=t@t commit -qm x"],
    space,
  );
  const steps = [
    enter(),
    write("../../../new"),
    bash("echo x > ../../../a.txt"),
    bash('rm "$(mktemp)" && touch own'),
  ];
  expect((await play(space, steps)).oks).toEqual([true, false, false, true]);
  expect(space.read("a.txt")).toBe("main\n");
});

test("the Seatbelt layers close the main checkout and open the worktree", () => {
  using space = repository();
  space.shell(`git worktree add -q ${W}`);
  const base = findBoundary(space.cwd, space.home, [space.root]);
  const boundary = worktreeBoundary(base, worktreeAt(space.tree), []);
  const paths = ["a.txt", ".git/hooks/x", `${W}/a.txt`, ".git/objects/x", "../outside/x"];
  expect(paths.map((path) => seatbelt.allows(boundary, join(space.cwd, path)))).toEqual([
    false,
    false,
    true,
    true,
    true,
  ]);
});

test("ordinary git work runs in the sandbox, while hooks and configuration stay closed", async () => {
  using space = repository();
  const { oks, texts } = await play(space, [
    enter(),
    bash("echo 2 > a.txt && git diff --stat && git add . && git commit -qm second && git log --oneline"),
    bash("echo 3 > a.txt && git stash -q && git stash apply -q && cat a.txt"),
    bash("git checkout -q a.txt; git stash pop -q; cat a.txt"),
    bash(`touch ${space.cwd}/.git/hooks/post-commit`),
    bash("git config core.fsmonitor x"),
  ]);
  expect(oks).toEqual([true, true, true, true, false, false]);
  expect(texts[1] + texts[2]).not.toMatch(/error|denied/i);
  expect(space.shell("git log --format=%s worktree-w")).toBe("second\nstart\n");
  expect([space.read(`${W}/a.txt`), space.shell("git stash list")]).toEqual(["3\n", ""]);
});

test("path rules and mentions apply to the worktree's files", async () => {
  using space = repository({ "src/locked/a": "" });
  space.settings({ permissions: { deny: ["edit(src/locked/**)"] } });
  using server = scriptedServer([enter(), write("src/locked/b"), write("only-here", "marker 7"), "ok", "ok"]);
  const { results } = await runJson(space, server.args, ["go", "see @only-here"]);
  expect(results[1].text).toContain("edit(src/locked/**) denies");
  expect(JSON.stringify(server.requests.at(-1).messages.slice(-3))).toContain("marker 7");
});

test("the move follows resume, fork, rollback and /new", async () => {
  using space = repository();
  const id = sessionOf(await play(space, [bash("true"), "/checkpoint before", enter()]));
  const steps = [
    write("resumed"),
    "/fork",
    write("forked"),
    "/rollback before",
    write("back"),
    `/resume ${id}`,
    write("again"),
    "/new",
    write("fresh"),
  ];
  const { notices } = await play(space, steps, { args: ["--resume", id] });
  expect(space.shell(`ls ${W}`)).toBe("a.txt\nagain\nforked\nresumed\n");
  expect(space.shell("ls")).toBe("a.txt\nback\nfresh\n");
  expect(notices.filter((text) => text.startsWith("Working in"))).toHaveLength(4);
});

test("a vanished worktree is reported, and entering it again brings its commits back", async () => {
  using space = repository();
  await play(space, [enter(), bash("touch kept && git add . && git commit -qm kept")]);
  rmSync(space.tree, { recursive: true });
  const steps = [write("lost"), bash("touch lost"), enter(), call("list")];
  const { oks, texts, notices } = await play(space, steps, { args: ["--continue"] });
  expect(notices.join("\n")).toContain("worktree 'w' is gone");
  expect(oks).toEqual([false, false, true, true]);
  expect(texts[0]).toContain("is gone");
  expect(texts[3]).toContain("kept");
  expect(space.shell("find . -name lost")).toBe("");
});

test("a bad name, a missing repository and a failing git change nothing", async () => {
  using space = repository({ ".plank/worktrees/taken/file": "" });
  const names = ["", "../x", "-b", "a/b", "a b", "x.lock", "@{-1}", "$(id)", "a\n", "x".repeat(65)];
  const { texts } = await play(space, [...names.map((name) => enter(name)), enter("taken"), leave("keep")]);
  expect(texts.filter((text) => text.includes("cannot name a worktree"))).toHaveLength(names.length);
  expect(texts.at(-2)).toContain("is no worktree of this repository");
  expect(texts.at(-1)).toContain("none to leave");
  space.shell("rm -f .git/objects/$(git rev-parse HEAD:a.txt | sed 's|..|&/|')");
  expect((await play(space, [enter()])).texts[0]).toContain("was not made: git reset failed");
  expect([space.branches(), space.has(W), space.shell("git status --porcelain")]).toEqual([
    ["main"],
    false,
    "",
  ]);

  using plain = guardedSpace();
  expect((await play(plain, [enter()])).texts[0]).toContain("not in a git repository");
  plain.shell("git init -q");
  expect((await play(plain, [enter()])).texts[0]).toContain("no commit yet");
  plain.shell("git commit -q --allow-empty -m x; ln -s ../outside .plank");
  expect((await play(plain, [enter()])).texts[0]).toContain("symbolic link");
  expect(plain.shell("ls -A ../outside")).toBe("");
});

test("a safe name is a branch to git and one folder to plank", async () => {
  const names = fc.string({
    unit: fc.constantFrom("a", "_", "-", ".", "/", "@", ".lock", " "),
    maxLength: 5,
  });
  const property = fc.property(names.filter(isSafeName), (name) => {
    expect(Bun.spawnSync(["git", "check-ref-format", `refs/heads/worktree-${name}`]).success).toBe(true);
    expect(worktreeAt(join(worktreeNamed("/r", name).path, "x"))).toEqual(worktreeNamed("/r", name));
  });
  await fc.assert(property, { seed: 8 });
});

test.each([
  [["--plan"], "refused in plan mode"],
  [["--approve", "preview"], "Preview mode"],
  [["--approve", "ask"], "needs the user's approval"],
])("with %j no worktree is made", async (args, reason) => {
  using space = repository();
  expect((await play(space, [enter()], { args })).texts[0]).toContain(reason);
  expect([space.has(".plank/worktrees"), space.branches()]).toEqual([false, ["main"]]);
});

test("a plan that is carried into a fresh session stays in its worktree", async () => {
  using space = repository({ "AGENTS.md": "Be brief." });
  using server = scriptedServer([
    enter(),
    "Entered.",
    call("write", { path: "new", content: "x" }),
    "Carried.",
  ]);
  await using terminal = startTerminal(space, server.args);
  await terminal.send("go");
  await terminal.see("Entered.");
  await terminal.send("/plan Write the file");
  await terminal.answer("Fresh");
  const screen = await terminal.see("Carried.");
  expect([space.has("new"), space.has(".plank/worktrees/w/new")]).toEqual([false, true]);
  expect(screen).not.toContain("Working in /");
});
