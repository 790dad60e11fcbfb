import { flag, liveSetting } from "../config/setting.ts";

export const uiSettings = {
  "ui.showThinking": liveSetting(flag, true, "Show the model's thinking."),
  "ui.showToolCalls": liveSetting(flag, false, "Show each call's arguments in full."),
  "ui.showToolResults": liveSetting(flag, false, "Show each call's result in full."),
};
