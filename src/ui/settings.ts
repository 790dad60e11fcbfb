import { flag, integer, liveSetting, oneOf } from "../config/setting.ts";

export const uiSettings = {
  "ui.showThinking": liveSetting(flag, true, "Show the model's thinking."),
  "ui.showToolCalls": liveSetting(flag, false, "Show each call's arguments in full."),
  "ui.showToolResults": liveSetting(flag, false, "Show each call's result in full."),
  "ui.notify": liveSetting(
    oneOf("auto", "bell", "off"),
    "auto",
    "How plank calls you back. `auto` is a notification where the terminal has them, and otherwise the bell.",
  ),
  "ui.notifyAfterSec": liveSetting(
    integer(0, 86_400),
    30,
    "How long after your last input the end of a turn, or a question, calls you back.",
  ),
};
