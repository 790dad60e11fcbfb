import { setting, textList } from "../../config/setting.ts";

export const worktreeSettings = {
  "worktree.sparsePaths": setting(textList, [], "The only folders that a new worktree checks out."),
  "worktree.symlinkDirectories": setting(
    textList,
    [],
    "Ignored folders, such as `node_modules`, that a new worktree links from the main checkout.",
  ),
};
