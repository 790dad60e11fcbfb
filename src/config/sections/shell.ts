import { flag, setting } from "../setting.ts";

export const shellSettings = {
  "tools.bashNotify": setting(flag, false, "Start a turn when a background job finishes."),
};
