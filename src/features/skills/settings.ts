import { flag, integer, setting } from "../../config/setting.ts";

export const skillsSettings = {
  "skills.enabled": setting(flag, true, "Offer skills, the built-in ones too.", {
    tighten: (user, project) => user && project,
  }),
  "hooks.maxStopBlocks": setting(
    integer(1, 100),
    3,
    "How often in one turn a `Stop` hook may send the model back to work.",
    "never",
  ),
};
