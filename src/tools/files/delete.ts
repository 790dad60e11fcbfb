import { z } from "zod";
import { type Tool, defineTool } from "../../core/tool.ts";
import { realName } from "../../os/files/change.ts";
import { readEntry } from "../../os/files/entry.ts";
import type { Journal } from "../../os/files/journal.ts";
import { notFound } from "./open.ts";
import { type PlannedChange, stageChanges } from "./stage.ts";

export function deleteTool(journal: Journal): Tool {
  return defineTool({
    name: "delete",
    description: "Delete a file. The user can undo it.",
    args: z.object({ path: z.string().min(1) }),
    example: { path: "old.txt" },
    effects: ({ path }) => [{ kind: "delete", path }],
    stage: async ({ path }, context) => stageChanges([planDeletion(context.cwd, path)], journal, context),
  });
}

/** Deleting a link removes the link, never what it points to. */
export function planDeletion(cwd: string, given: string): PlannedChange {
  const path = realName(cwd, given);
  const before = readEntry(path, given);
  if (before === undefined) {
    throw notFound(path, given);
  }
  return { given, path, before, after: undefined };
}
