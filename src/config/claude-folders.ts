import { join, resolve } from "node:path";
import { expandHome, realUserHome } from "../platform/paths.ts";
import { standingFolder } from "../platform/worktree-folders.ts";
import type { Place } from "./configured.ts";

export interface ClaudeFolder {
  path: string;
  /** The project's root, unless the folder is the user's own. A project's files may be a stranger's. */
  project?: string;
}

/** Where Claude Code keeps its files: the user's folder, the project's, and that of the folder where the run began. */
export function claudeFolders({ projectRoot, cwd }: Place): ClaudeFolder[] {
  const usual = join(realUserHome(), ".claude");
  const own = resolve(expandHome(process.env.CLAUDE_CONFIG_DIR || usual));
  const project = standingFolder(projectRoot);
  const inProject = [...new Set([project, standingFolder(cwd)])]
    .map((folder) => join(folder, ".claude"))
    .filter((path) => path !== usual && path !== own);
  return [{ path: own }, ...inProject.map((path) => ({ path, project }))];
}
