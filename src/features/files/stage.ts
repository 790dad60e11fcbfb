import type { Conversation } from "../../core/conversation.ts";
import { Failure } from "../../core/failure.ts";
import type { Display, FileDiff, StagedCall, ToolContext } from "../../core/tool.ts";
import {
  type FileChange,
  changedMeanwhile,
  outermostMissingFolder,
  realName,
} from "../../platform/files/change.ts";
import { diffOf } from "../../platform/files/diff.ts";
import { realPath } from "../../platform/paths.ts";
import type { Undo } from "../undo/feature.ts";
import { findPlaceholder } from "./placeholders.ts";
import { markSeen, seen } from "./reads.ts";

export interface PlannedChange extends FileChange {
  /** The path as the model wrote it, and as the gate judged it. */
  given: string;
  /** The model supplied all of the new content, so it need not read the file to know it. */
  whole?: boolean;
}

const VERBS = { create: "Created", update: "Updated", delete: "Deleted" };

/** Previews `changes`, and makes exactly those when run. `remark` ends the result. */
export async function stageChanges(
  changes: PlannedChange[],
  undo: Undo,
  { cwd, signal, turn }: ToolContext,
  remark = "",
): Promise<StagedCall> {
  const files = await Promise.all(changes.map((change) => diffOf(change, cwd)));
  files.forEach(refusePlaceholders);
  const display: Display = { kind: "diff", files };
  return {
    preview: display,
    async run() {
      if (signal.aborted) {
        throw new Failure("the user interrupted the turn, so nothing was changed.");
      }
      changes.forEach((change) => requireSameTarget(change, cwd));
      undo.commit(changes.map((change) => ({ ...change, ownFolder: outermostMissingFolder(change.path) })));
      changes.forEach((change) => carryKnowledge(change, turn.conversation));
      return { text: `${files.map(summarise).join("\n")} ${remark}`.trimEnd(), display };
    },
  };
}

function summarise({ change, path, added, removed }: FileDiff): string {
  return `${VERBS[change]} ${path} (+${added} -${removed}).`;
}

function refusePlaceholders(diff: FileDiff): void {
  const placeholder = findPlaceholder(diff);
  if (placeholder !== undefined) {
    throw new Failure(
      `the placeholder "${placeholder}" would replace real content, so ${diff.path} was not changed. Write everything out, or use edit on just the lines that change.`,
    );
  }
}

/** A link on the way may have been pointed elsewhere while the user was deciding. */
function requireSameTarget({ given, path, after }: PlannedChange, cwd: string): void {
  if ((after === undefined ? realName : realPath)(cwd, given) !== path) {
    throw changedMeanwhile(given);
  }
}

/** A model that knew a file still knows it after its own change. One that did not, still does not. */
function carryKnowledge({ path, before, after, whole }: PlannedChange, reader: Conversation): void {
  if (after !== undefined && (whole || (before && seen(reader, path, before.bytes) === "current"))) {
    markSeen(reader, path, after.bytes);
  }
}
