import { z } from "zod";
import { type Tool, declareTool, defineTool } from "../../core/tool.ts";
import { realName } from "../../platform/files/change.ts";
import { readEntry } from "../../platform/files/entry.ts";
import type { Undo } from "../undo/feature.ts";
import { notFound } from "./open.ts";
import { stageChanges } from "./stage.ts";

const DELETE = declareTool("delete", {
  kind: "delete",
  subject: "path",
  aliases: "delete_file remove_file rm",
});

/** Deleting a link removes the link, never what it points to. */
export function deleteTool(undo: Undo): Tool {
  return defineTool({
    name: DELETE,
    description: "Delete a file. The user can undo it.",
    args: z.object({ path: z.string().min(1) }),
    example: { path: "old.txt" },
    effects: ({ path }) => [{ kind: "delete", path }],
    async stage({ path: given }, context) {
      const path = realName(context.cwd, given);
      const before = readEntry(path, given);
      if (before === undefined) {
        throw notFound(path, given);
      }
      return stageChanges([{ given, path, before, after: undefined }], undo, context);
    },
  });
}
