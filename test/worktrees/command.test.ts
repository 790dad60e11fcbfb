import { expect, test } from "bun:test";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { savedPlans } from "../planning/support.ts";
import { bash, callingServer, play, write } from "../safety/support.ts";
import { runPlank } from "../support/plank.ts";
import { scriptedServer } from "../support/scripted-server.ts";
import { startTerminal } from "../support/terminal.ts";
import { enter, leave, repository, sessionOf } from "./support.ts";

const commit = (file, text = "new") =>
  `echo ${text} > ${file} && git add -f ${file} && git commit -qm ${file}`;

/** Makes a worktree as plank would, and runs `line` in it. */
function addWorktree(space, name, line) {
  const path = `.plank/worktrees/${name}`;
  space.shell(`git worktree add -q -b worktree-${name} ${path}; cd ${path}; ${line}`);
}

test("a worktree is listed, merged and removed from the REPL", async () => {
  using space = repository({ "AGENTS.md": "Be brief.\n" });
  using server = callingServer([enter(), bash(commit("b.txt")), bash("pwd")]);
  await using terminal = startTerminal(space, server.args, { columns: 120 });
  const send = async (text, answer) => {
    await terminal.send(text);
    await terminal.see(answer);
  };
  await send("/worktree", "There are no worktrees.");
  await send("enter", "Working in worktree 'w'");
  await send("commit", /✓ bash[^]*done/);
  await send("/worktree", `w (the model is here)\n  ${space.tree}\n  1 commit not present`);
  await send("/worktree remove", "To take its commits: /worktree merge w");
  space.write("a.txt", "the user's edit\n");
  await send("/worktree merge", "Merged 1 commit of worktree 'w' into main.");
  await send("/worktree remove w", /Removed worktree 'w'[^]*Working in \//);
  await send("where", `│ ${space.cwd}\n`);
  expect([space.read("a.txt"), space.read("b.txt")]).toEqual(["the user's edit\n", "new\n"]);
  expect([existsSync(space.tree), space.branches()]).toEqual([false, ["main"]]);
  expect(JSON.stringify(server.requests.at(-1))).toContain("The user removed worktree 'w'");
});

test("in the REPL, worktree.dir, a worktree that the model removes and a saved plan leave git status empty", async () => {
  using space = repository({ "AGENTS.md": "Be brief.\n" });
  space.settings({ worktree: { dir: "../outside" } });
  using server = scriptedServer([
    enter(),
    bash("pwd"),
    leave("keep"),
    leave("remove", { name: "w" }),
    "over",
  ]);
  await using terminal = startTerminal(space, [...server.args, "go"], { columns: 200 });
  expect(await terminal.see("\nover\n")).toContain(`│ ${space.outside}/project-`);
  expect([readdirSync(space.outside), space.branches()]).toEqual([[], ["main"]]);
  await terminal.send("/plan Add a flag");
  await terminal.answer("k");
  await terminal.ready();
  expect(savedPlans(space)).toEqual([expect.stringContaining("Add a flag")]);
  expect(space.shell("git status --porcelain")).toBe("");
});

test("a merge that would lose or half change anything is refused, and runs none of the repository's programs", async () => {
  using space = repository({ ".gitignore": ".env\n.plank\n" });
  addWorktree(space, "dirty", `${commit("d")}; touch loose`);
  addWorktree(space, "clash", `${commit("a.txt", "theirs")}; ${commit("c")}`);
  addWorktree(space, "secret", commit(".env"));
  addWorktree(space, "fine", `git checkout -q -b other; ${commit("f")}`);
  addWorktree(space, "gone", `${commit("g")}; rm -rf "$PWD"`);
  space.shell(
    `${commit("a.txt", "ours")}; echo mine > .env; git config branch.main.mergeOptions --no-commit`,
  );
  space.shell("printf '#!/bin/sh\\ntouch hooked' > .git/hooks/post-merge; chmod +x .git/hooks/post-merge");
  const steps = [
    ["/worktree merge dirty", "1 uncommitted file(s): loose"],
    ["/worktree merge clash", "1 file(s) would conflict: a.txt"],
    ["/worktree merge secret", "would be overwritten: .env"],
    ["!!echo edit >> .gitignore"],
    ["/worktree merge fine", "in the main checkout: .gitignore"],
    ["!!git checkout -q .gitignore; git config commit.gpgsign true"],
    ["/worktree merge fine", "run git merge worktree-fine"],
    ["!!git config commit.gpgsign false; git config filter.x.smudge cat"],
    ["/worktree merge fine", "which plank does not run: x"],
    ["!!git config --unset filter.x.smudge; git merge -q worktree-clash >/dev/null; true"],
    ["/worktree merge fine", "in the middle of another merge"],
    ["!!git merge --abort"],
    ["/worktree remove gone", "its checkout is gone"],
    ["/worktree merge ../x", 'No worktree is named "../x". There are: clash, dirty, fine, gone, secret.'],
    ["/worktree merge", "Name the worktree to merge."],
    ["/worktree merge fine --force", "Use /worktree,"],
  ];
  const merges = ["merge fine", "merge fine", "merge gone", "remove gone --force", "remove dirty --force"];
  const prompts = [...steps.map(([prompt]) => prompt), ...merges.map((words) => `/worktree ${words}`)];
  const { notices, text } = await play(space, prompts);
  expect(notices).toEqual(steps.flatMap(([, notice]) => (notice ? [expect.stringContaining(notice)] : [])));
  expect(text).toContain("main already has every commit of worktree 'fine'.");
  expect(space.shell("git status --porcelain; cat a.txt .env; ls")).toBe("ours\nmine\na.txt\nf\ng\n");
  expect(space.branches()).toEqual(["main", "other", "worktree-clash", "worktree-fine", "worktree-secret"]);
});

test("the model removes a worktree that it has left, unless that holds work", async () => {
  using space = repository();
  const remove = (name) => leave("remove", { name });
  const work = [enter("kept"), write("new"), leave("keep"), enter(), leave("keep")];
  const { texts } = await play(space, [...work, leave("remove"), remove("kept"), remove("w")]);
  expect(texts.slice(-3)).toEqual([
    expect.stringContaining("pass its name. There are: kept, w."),
    expect.stringContaining("1 uncommitted file(s): new"),
    expect.stringMatching(/^Removed worktree 'w'/),
  ]);
  expect(space.branches()).toEqual(["main", "worktree-kept"]);
});

test("worktree.dir puts worktrees under no dot folder, with the same guards, and they outlast the setting", async () => {
  using space = repository();
  space.settings({ worktree: { dir: "../outside" }, permissions: { deny: ["write(locked.txt)"] } });
  const escapes = [bash(`touch ${space.cwd}/escaped`), write(`${space.cwd}/escaped`), write("locked.txt")];
  const first = await play(space, [enter(), bash(commit("b.txt")), ...escapes]);
  const [folder] = readdirSync(space.outside);
  const tree = join(space.outside, folder, "w");
  expect(folder).toMatch(/^project-[\da-f]{8}$/);
  expect(first.oks).toEqual([true, true, false, false, false]);
  expect([existsSync(join(tree, "b.txt")), space.has(".plank"), space.has("escaped")]).toEqual([
    true,
    false,
    false,
  ]);

  space.settings({ worktree: { dir: "trees" } });
  const began = await play(space, [bash("pwd")], { args: ["--worktree", "w"] });
  expect(began.texts[0]).toContain(tree);
  expect((await runPlank(space, ["sessions"])).stdout).toContain(sessionOf(began));
  const steps = [bash("pwd"), "/worktree merge", leave("remove"), enter("x")];
  const { texts } = await play(space, steps, { args: ["--resume", sessionOf(first)] });
  expect(texts[0]).toContain(tree);
  expect(texts[2]).toContain(`worktree.dir is ${space.cwd}/trees, inside the repository`);
  expect([space.read("b.txt"), readdirSync(space.outside)]).toEqual(["new\n", []]);
});
