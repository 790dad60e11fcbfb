import { z } from "zod";
import { Failure } from "../../core/failure.ts";
import { type Effect, type Tool, declareTool, defineTool } from "../../core/tool.ts";
import type { Undo } from "../undo/feature.ts";
import description from "./patch/description.md" with { type: "text" };
import type { Operation } from "./patch/hunks.ts";
import { parsePatch } from "./patch/parse.ts";
import { PatchPlan } from "./patch/plan.ts";
import { stageChanges } from "./stage.ts";

const APPLY_PATCH = declareTool("apply_patch", { kind: "edit", subject: "path" });

export function applyPatchTool(undo: Undo): Tool {
  return defineTool({
    name: APPLY_PATCH,
    description: description.trim(),
    core: true,
    args: z.object({ patch: z.string() }),
    example: {
      patch: "*** Begin Patch\n*** Update File: app.py\n@@\n-limit = 10\n+limit = 20\n*** End Patch",
    },
    effects({ patch }) {
      try {
        return parsePatch(patch).flatMap(effectsOf);
      } catch {
        // Staging fails in the same way, before it touches a file.
        return [];
      }
    },
    async stage({ patch }, context) {
      const plan = new PatchPlan(context);
      for (const operation of parsePatch(patch)) {
        await plan.add(operation);
      }
      if (plan.changes().length === 0) {
        throw new Failure("the patch changes nothing. Mark removed lines with - and added lines with +.");
      }
      return stageChanges(plan.changes(), undo, context);
    },
  });
}

function effectsOf(operation: Operation): Effect[] {
  const { path } = operation;
  if (operation.kind !== "update" || operation.moveTo === undefined) {
    return [{ kind: operation.kind === "delete" ? "delete" : "write", path }];
  }
  // A move could carry a secret to a name that may be read freely.
  return [
    { kind: "read", path },
    { kind: "write", path },
    { kind: "delete", path },
    { kind: "write", path: operation.moveTo },
  ];
}
