import { flag, liveSetting } from "../../config/setting.ts";

export const checksSettings = {
  "tools.syntaxCheck": liveSetting(flag, true, "Tell the model of a syntax error that its edit brought in."),
};
