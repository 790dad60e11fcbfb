import { flag, setting } from "../config/setting.ts";

export const uiSettings = {
  "ui.showThinking": setting(flag, true, "Show the model's thinking."),
  "ui.showToolCalls": setting(flag, false, "Show each call's arguments in full."),
  "ui.showToolResults": setting(flag, false, "Show each call's result in full."),
};
