import { flag, integer, liveSetting, setting } from "../../config/setting.ts";

export const instructionsSettings = {
  "context.sessionNote": setting(
    flag,
    true,
    "Tell the model the date, the working folder, the sandbox and the git status.",
  ),
  "context.gitStatusMs": liveSetting(
    integer(0, 60_000),
    1000,
    "How long a new session waits for `git status`. With 0 it is not run.",
  ),
};
