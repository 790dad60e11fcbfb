import { flag, liveSetting } from "../../config/setting.ts";

export const syntaxErrorsSettings = {
  "tools.syntaxCheck": liveSetting(flag, true, "Tell the model of a syntax error that its edit brought in."),
};
