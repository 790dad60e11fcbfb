import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { findGitDirectories } from "../../src/platform/git-directories.ts";
import { runGit } from "../../src/platform/git.ts";
import { guardedSpace } from "./support.ts";

const OTHER =
  "git init -q ../outside; git -C ../outside commit -q --allow-empty -m x; git -C ../outside worktree add -q ../theirs";

test.each([
  "echo 'gitdir: ../outside' > .git",
  "echo 'gitdir: ../outside/.git' > .git",
  "echo 'gitdir: ../outside/.git/worktrees/theirs' > .git",
  "ln -s ../outside/.git .git",
  "ln -s ../theirs/.git .git",
  "mkfifo .git",
  "mkdir -p worktrees/w; echo $PWD/.git > worktrees/w/gitdir; echo ../../../outside/.git > worktrees/w/commondir; echo 'gitdir: worktrees/w' > .git",
])("no git directory comes of: %s", (forgery) => {
  using space = guardedSpace();
  space.shell(`${OTHER}; ${forgery}`);
  expect(findGitDirectories(space.cwd)).toBeUndefined();
});

test("a subfolder, a linked worktree and a submodule find theirs", () => {
  using space = guardedSpace({ "src/a": "" });
  space.shell(`${OTHER}; git init -q .; git -c protocol.file.allow=always submodule -q add ../outside part`);
  const own = (path) => ({ own: join(space.cwd, path), common: join(space.cwd, path) });
  expect(findGitDirectories(join(space.cwd, "src"))).toEqual(own(".git"));
  expect(findGitDirectories(join(space.cwd, "part"))).toEqual(own(".git/modules/part"));
  expect(findGitDirectories(join(space.root, "theirs"))).toEqual({
    own: join(space.outside, ".git/worktrees/theirs"),
    common: join(space.outside, ".git"),
  });
});

test.each([
  ["status", "git config core.fsmonitor $P"],
  [
    "status",
    "git config filter.a=b.clean $P; git config filter.a=b.required true; echo '* filter=a=b' > .git/info/attributes",
  ],
  [
    "status",
    "git config -f more filter.x.process $P; git config include.path ../more; echo 'a filter=x' > .gitattributes",
  ],
  ["status", "cp $P .git/hooks/post-index-change; touch -t 200001010000 b"],
  [
    "status",
    "git init -q s; cd s; echo 1 > c; git add c; git commit -qm x; git config filter.s.clean $P; echo '* filter=s' > .gitattributes; git -C .. add s; echo 2 > c",
  ],
  ["diff", "git config diff.external $P"],
  ["diff", "git config diff.x.textconv $P; echo '* diff=x' > .gitattributes"],
])("runGit %s runs no program after: %s", async (command, configure) => {
  using space = guardedSpace({ a: "1\n", b: "1\n" });
  const marker = join(space.outside, "ran");
  space.write("../outside/program", `#!/bin/sh\ntouch '${marker}'\nexit 1\n`);
  space.shell("chmod +x ../outside/program; git init -q .; git add .; git commit -qm x; echo 2 > a");
  space.shell(`P='${space.outside}/program'; ${configure}`);

  const result = await runGit(space.cwd, [command]);
  expect(existsSync(marker)).toBe(false);
  expect(result).toMatchObject({ status: 0, stdout: expect.stringMatching(/modified: +a|^\+2/m) });

  space.shell(`git ${command} || true`);
  expect(existsSync(marker)).toBe(true);
});
