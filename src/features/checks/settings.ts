import { flag, setting } from "../../config/setting.ts";

export const checksSettings = {
  "tools.syntaxCheck": setting(flag, true, "Tell the model of a syntax error that its edit brought in."),
};
