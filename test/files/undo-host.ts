import { undoFeature } from "../../src/features/undo/feature.ts";

/** The undo feature, on as much of a host as it uses. */
export function undoIn({ cwd, home }, conversation, more = {}) {
  const commandLine = { has: () => false };
  const settings = { "undo.maxGb": 1 };
  return undoFeature(
    {
      home,
      commandLine,
      settings,
      folder: () => cwd,
      conversation: () => conversation,
      ...more,
    },
    () => false,
  );
}
