import { flag, setting } from "../../config/setting.ts";

export const codeGraphSettings = {
  "tools.syntaxCheck": setting(flag, true, "Tell the model of a syntax error that its edit brought in."),
};
