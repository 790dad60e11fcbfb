import { decimal, integer, setting } from "../../config/setting.ts";

export const undoSettings = {
  "undo.maxGb": setting(
    decimal(0, 100_000),
    2,
    "The size of the file copies that `/undo` keeps. A snapshot may take half of it.",
    "never",
  ),
  "undo.maxFiles": setting(
    integer(0, 10_000_000),
    100_000,
    "The most files and folders in a snapshot. With 0, `/undo` covers only the file tools.",
    "never",
  ),
};
