import { existsSync } from "node:fs";
import { join } from "node:path";
import { guardedSpace } from "../safety/support.ts";
import { call } from "../support/scripted-server.ts";

export const enter = (name = "w") => call("EnterWorktree", { name });
export const leave = (action, extra = {}) => call("ExitWorktree", { action, ...extra });

/** A repository with these files committed, outside every temp folder. `tree` is where worktree `w` goes. */
export function repository(files = {}) {
  const space = guardedSpace({ "a.txt": "main\n", ...files });
  space.shell("git init -q -b main . && git add . && git commit -qm start");
  return Object.assign(space, {
    tree: join(space.cwd, ".plank/worktrees/w"),
    has: (path) => existsSync(join(space.cwd, path)),
    branches: () => space.shell("git for-each-ref --format='%(refname:short)' refs/heads").trim().split("\n"),
  });
}

export const sessionOf = ({ events }) => events.find(({ type }) => type === "session").id;
