import { Failure, UsageError } from "../../core/failure.ts";
import { listSome } from "../../core/text.ts";
import type { SlashCommand } from "../../core/turn.ts";
import { type FileChange, applyChanges, shownPath } from "../../platform/files/change.ts";
import { forgetFrom, historyOf, netChanges } from "./history.ts";
import type { Workspace } from "./journal.ts";
import { type Restoration, planRestoration } from "./restore.ts";

export function undoCommand(workspace: Workspace): SlashCommand {
  return {
    name: "undo",
    usage: "[skip]",
    summary: "Revert the last turn that changed files",
    async run(argument) {
      if (argument !== "" && argument !== "skip") {
        throw new UsageError("Usage: /undo, or /undo skip to leave out files that cannot be restored.");
      }
      const restoration = undoLastTurn(workspace, argument === "skip");
      if (restoration === undefined) {
        return "Nothing to undo.";
      }
      tellModel(workspace, "The user undid your changes to these files", restoration.changes);
      return describeRestoration(restoration, workspace.cwd);
    },
  };
}

/** Half of a turn's changes seldom works, so one obstacle stops all of it unless `skipping`. */
export function undoLastTurn(workspace: Workspace, skipping: boolean): Restoration | undefined {
  const history = historyOf(workspace.conversation());
  const steps = history.slice(history.findLastIndex(({ turn }) => turn !== history.at(-1)?.turn) + 1);
  if (steps[0] === undefined) {
    return undefined;
  }
  const restoration = planRestoration(netChanges(steps), workspace);
  if (restoration.obstacles.length > 0 && !skipping) {
    const advice = "To revert the rest of that turn and go past it, use /undo skip.";
    throw new Failure(["Nothing was undone.", ...restoration.obstacles, advice].join("\n"));
  }
  applyChanges(restoration.changes, workspace.cwd);
  forgetFrom(workspace.conversation(), steps[0]);
  return restoration;
}

export function describeRestoration({ changes, obstacles }: Restoration, cwd: string): string {
  const done = changes.map(({ path, after }) => `${after ? "Restored" : "Removed"} ${shownPath(cwd, path)}`);
  const lines = [...done.reverse(), ...obstacles.map((obstacle) => `Skipped: ${obstacle}`)];
  return lines.join("\n") || "The files were already as before that turn.";
}

export function tellModel(workspace: Workspace, opening: string, changes: Pick<FileChange, "path">[]): void {
  if (changes.length > 0) {
    const text = `${opening}: ${listNames(changes, workspace.cwd)}. Read them again before you rely on them.`;
    workspace.conversation().append({ type: "note", text });
  }
}

const MOST_NAMES = 20;

export function listNames(changes: Pick<FileChange, "path">[], cwd: string): string {
  const names = changes.map(({ path }) => shownPath(cwd, path)).sort();
  return listSome(names, MOST_NAMES);
}
