import { expect, test } from "bun:test";
import { play as converse, savedPlans } from "../planning/support.ts";
import { bash, play } from "../safety/support.ts";
import { call } from "../support/scripted-server.ts";
import { enter, leave, repository } from "./support.ts";

const W = ".plank/worktrees/w";
const COMMIT = "git commit -q --allow-empty -m work";
const FILES = { ".gitignore": ".env\nnotes/\nnode_modules/\n", ".worktreeinclude": ".env", ".env": "A=1" };

test.each([
  ["touch new", "1 uncommitted file(s): new"],
  ["git config status.showUntrackedFiles no; mkdir d; touch d/new", "1 uncommitted file(s): d/new"],
  [
    `${COMMIT}1; ${COMMIT}2; echo 2 > a.txt`,
    "  2 commits not present on the base branch\n  1 uncommitted file(s): a.txt",
  ],
  [`git checkout -q --detach; ${COMMIT}`, "1 commit not present"],
  [`${COMMIT}; git checkout -q --detach main`, "1 commit not present"],
  ["echo A=2 > .env; mkdir notes; touch notes/idea", "in this form: .env, notes/"],
  ["git update-index --assume-unchanged a.txt; echo 2 > a.txt", "git status leaves out: a.txt"],
  ["echo broken > $(git rev-parse --git-dir)/index", "could not be checked"],
  ["git worktree lock .", "locked"],
])("removal is refused after: %s", async (line, reason) => {
  using space = repository(FILES);
  const { oks, texts } = await play(space, [enter(), `!${line}`, leave("remove"), bash("pwd")]);
  expect(oks).toEqual([true, false, true]);
  expect(texts[1]).toContain(reason);
  expect(texts[2]).toContain(space.tree);
  expect(space.branches()).toEqual(["main", "worktree-w"]);
});

test.each(["mkdir node_modules; touch node_modules/x", `${COMMIT}; git -C ../../.. merge -q worktree-w`])(
  "the folder and the branch go after: %s",
  async (line) => {
    using space = repository(FILES);
    expect((await play(space, [enter(), `!${line}`, leave("remove")])).oks).toEqual([true, true]);
    expect([space.has(W), space.branches()]).toEqual([false, ["main"]]);
  },
);

test("a commit of an earlier session keeps the worktree, until it is discarded", async () => {
  using space = repository();
  await play(space, [enter(), bash(COMMIT), leave("keep")]);
  const tip = space.shell("git rev-parse worktree-w").slice(0, 12);
  const { texts } = await play(space, [enter(), leave("remove"), leave("remove", { discard_changes: true })]);
  expect(texts[1]).toStartWith(
    "Tool error: worktree 'w' has unsaved work, so it was not removed.\n  1 commit",
  );
  expect(texts[2]).toContain(tip);
  expect([space.has(W), space.branches()]).toEqual([false, ["main"]]);
});

test("a job that runs in the worktree keeps it", async () => {
  using space = repository();
  const job = call("bash", { command: "sleep 600", background: true });
  const { texts } = await play(space, [
    enter(),
    job,
    leave("remove"),
    call("bash_stop", { job: 1 }),
    leave("remove"),
  ]);
  expect(texts[2]).toContain("job 1 still runs");
  expect(texts[4]).toStartWith("Removed");
});

test("a --worktree session's plans outlive the worktree, and do not hold it back", async () => {
  using space = repository();
  const prompts = ["/plan The first plan", "leave", "/plan The second plan", "enter"];
  const { results } = await converse(space, [leave("remove"), "ok", enter(), "ok"], prompts, [
    "--worktree",
    "w",
  ]);
  expect(results.map(({ ok }) => ok)).toEqual([true, true]);
  expect(new Set(savedPlans(space))).toEqual(new Set(["The first plan\n", "The second plan\n"]));
  expect(space.shell("git status --porcelain --untracked-files=all")).toBe("");
});
