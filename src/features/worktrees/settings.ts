import { liveSetting, textList } from "../../config/setting.ts";

export const worktreeSettings = {
  "worktree.sparsePaths": liveSetting(textList, [], "The only folders that a new worktree checks out."),
  "worktree.symlinkDirectories": liveSetting(
    textList,
    [],
    "Ignored folders, such as `node_modules`, that a new worktree links from the main checkout.",
  ),
};
