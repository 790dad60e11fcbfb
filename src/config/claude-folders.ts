import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { expandHome, realUserHome } from "../platform/paths.ts";
import { standingFolder } from "../platform/worktree-folders.ts";
import type { Place } from "./configured.ts";

export interface ClaudeFolder {
  path: string;
  /** The project's root, unless the folder is the user's own. A project's files may be a stranger's. */
  project?: string;
}

/** Claude Code's folders that exist: the user's, the project's, and that of the folder where the run began. */
export function claudeFolders({ projectRoot, cwd }: Place): ClaudeFolder[] {
  const own = resolve(expandHome(process.env.CLAUDE_CONFIG_DIR || join(homedir(), ".claude")));
  const project = standingFolder(projectRoot);
  const inProject = [...new Set([project, standingFolder(cwd)])]
    .map((folder) => join(folder, ".claude"))
    .filter((path) => existsSync(path) && path !== own && path !== join(realUserHome(), ".claude"));
  return [...(existsSync(own) ? [{ path: own }] : []), ...inProject.map((path) => ({ path, project }))];
}
