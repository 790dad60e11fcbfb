import { integer, liveSetting } from "../../config/setting.ts";

export const hooksSettings = {
  "hooks.maxStopBlocks": liveSetting(
    integer(1, 100),
    3,
    "How often in one turn a `Stop` hook may send the model back to work.",
    "never",
  ),
};
