import { afterAll, beforeAll, expect, test } from "bun:test";
import { truncateSync } from "node:fs";
import { join } from "node:path";
import { inspect } from "../../src/safety/inspect/inspect.ts";
import { findBoundary } from "../../src/safety/sandbox/roots.ts";
import { guardedSpace } from "./support.ts";

let space;

beforeAll(() => {
  const large = "x".repeat(1_100_000);
  space = guardedSpace({
    ".gitignore": "data\nnode_modules\n*.bin\n.env\n",
    ".env": "A=1",
    "app/a": "1",
    "app/gone": "1",
    "app/.env": "A=1",
    "lib/b": "1",
    "data/set": large,
    "data/labels": "1",
    "data/run.log": large,
    "films/raw": "",
    "node_modules/a/index.js": large,
  });
  space.shell(`git init -qb main .; git add . ':!films'; git commit -qm start; git branch merged
    git checkout -qb near; echo 2 > app/a; git commit -qam near; echo 4 > app/a; git commit -qam nearer
    git checkout -qb far main; echo 2 > lib/b; git commit -qam far; git checkout -q main
    echo 3 > lib/b; git stash -q; echo 3 > app/a; git stash -q; rm app/gone
    git init -q clones/one; ln -s .git link; touch .git/HEAD.lock; git init -q ../outside/scratch`);
  truncateSync(join(space.cwd, "films/raw"), 101e6);
});
afterAll(() => space[Symbol.dispose]());

function look(command, cwd, mode) {
  const boundary = { ...findBoundary(cwd, space.home, []), scratch: [space.outside] };
  const policy = { mode, confined: true, excludes: () => false, boundary };
  return inspect(policy, [{ kind: "execute", command }], cwd, new AbortController().signal);
}

test.each([
  ["rm -rf .git", "history in .git"],
  ["cd app && sudo rm -r ../.git/", "history"],
  ["cd missing; rm -rf .git", "history"],
  ["(cd app; ls); rm -rf .git", "history"],
  ["bash -c 'rm -rf .[!.]*'", "history"],
  ["rm -rf {lib,.git}", "history"],
  ['rm -rf "$PWD"', "history"],
  ['rm -rf "$dir/.git"', "history"],
  ["rm -rf link/", "history"],
  ["rm .git/refs/heads/*", "history"],
  ["rm -rf clones", "clones/one/.git"],
  ["case a in a) rm -rf .git;; esac", "history"],
  ["find . -name .git -exec rm -rf {} +", "history"],
  ["find . -mindepth 1 -delete", "history"],
  ["rm -rf d*", "too large for a snapshot (data)"],
  ["rm data/labels", "too large for a snapshot (data/labels)"],
  ["rm -r films", "too large for a snapshot (films/raw)"],
  ["git clean -fd", "too large for a snapshot (films/raw)"],
  ["git clean -fdx", "(data, node_modules)"],
  ["git clean -fdx -e data", "(node_modules)"],
  ["git -C app clean -fX ../data", "data"],
  ["git clean -ffd", "the repository in clones/one"],
  ["git stash drop", "stashed"],
  ["git stash clear", "stashed"],
  ["git push origin main --force", "remote"],
  ["git push -uf", "remote"],
  ["git push --force-with-lease=main", "remote"],
  ["git push origin +main", "remote"],
  ["git push origin :old", "remote"],
  ["git branch -D merged far", "no other branch"],
  ["git branch | xargs git branch -D", "may not be merged"],
  ["git reflog expire --expire=now --all", "reflog"],
  ["git gc --prune=now", "reflog"],
  ["git worktree remove --force x", "uncommitted"],
])("%j destroys what no snapshot holds", async (command, what) => {
  expect((await look(command, space.cwd, "auto")).losses[0].what).toContain(what);
});

test.each([
  "rm -rf app lib .env node_modules missing link",
  "rm data/run.log node_modules/a/index.js",
  "rm .git/HEAD.lock .git/index.lock",
  "rm -rf ../outside/scratch; git -C ../outside/scratch stash clear",
  "mkdir new && cd new && git init && rm -rf .git",
  "echo 'rm -rf .git'; git commit -m 'git push --force'",
  "find . -name .git -prune -o -name '*.pyc' -exec rm {} +",
  "git reset --hard; git checkout .; git clean -fd -e films; git stash pop; git gc",
  "git clean -ndx; git clean -fx; git clean -fdx app",
  "git push -u origin main:main --follow-tags; git push -n --force",
  "git branch -D merged missing; git branch -d far",
])("%j raises no question", async (command) => {
  expect((await look(command, space.cwd, "auto")).losses).toEqual([]);
});

test.each([
  ["git checkout far", "lib/b"],
  ["git switch -c new far", "lib/b"],
  ["git checkout -", "lib/b"],
  ["git merge -m 'a text' far", "lib/b"],
  ["git rebase far", "lib/b"],
  ["git cherry-pick main..far", "lib/b"],
  ["cd .. && git reset far --hard", "lib/b"],
  ["git stash apply 1", "lib/b"],
  ["git checkout far -- ../lib", "lib"],
  ["git restore -s far :/", ""],
  ["git pull", ""],
  ["git fetch && git merge near", ""],
  ["git checkout $branch", ""],
  ["git checkout near && git checkout -qb new", undefined],
  ["git merge near; git cherry-pick near; git reset --hard", undefined],
  ["git stash -u -- .; git stash; git stash pop", undefined],
  ["git checkout gone; git checkout far a; git restore --staged :/", undefined],
  ["git reset far; git add -A; git commit -m x; git log far", undefined],
])("started in app, %j reaches %j", async (command, path) => {
  const { partial } = await look(command, join(space.cwd, "app"), "yolo");
  expect(partial?.path).toBe(path === undefined ? undefined : join(space.cwd, path));
});
