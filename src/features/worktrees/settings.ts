import { liveOptional, liveSetting, text, textList } from "../../config/setting.ts";

export const worktreeSettings = {
  "worktree.dir": liveOptional(
    text,
    "A folder outside the repository for new worktrees, in place of `.plank/worktrees`. A relative one starts at the top of the repository.",
    "never",
  ),
  "worktree.sparsePaths": liveSetting(textList, [], "The only folders that a new worktree checks out."),
  "worktree.symlinkDirectories": liveSetting(
    textList,
    [],
    "Ignored folders, such as `node_modules`, that a new worktree links from the main checkout.",
  ),
};
