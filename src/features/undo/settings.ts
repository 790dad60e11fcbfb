import { decimal, setting } from "../../config/setting.ts";

export const undoSettings = {
  "undo.maxGb": setting(decimal(0, 100_000), 2, "The size of the file copies that `/undo` keeps.", "never"),
};
