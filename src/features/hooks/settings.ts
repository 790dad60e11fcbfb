import { flag, integer, liveSetting, optional } from "../../config/setting.ts";

export const hooksSettings = {
  "hooks.claude": optional(
    flag,
    "Run the hooks in Claude Code's settings files. While it is unset, the REPL asks once.",
    "never",
  ),
  "hooks.maxStopBlocks": liveSetting(
    integer(1, 100),
    3,
    "How often in one turn a `Stop` hook may send the model back to work.",
    "never",
  ),
};
