import type { Conversation } from "../../core/conversation.ts";
import type { Emit } from "../../core/events.ts";
import { Failure, UsageError, describeError } from "../../core/failure.ts";
import type { Person } from "../../core/person.ts";
import { listSome, plural } from "../../core/text.ts";
import type { SlashCommand } from "../../core/turn.ts";
import { type FileChange, applyChanges, realName, shownPath } from "../../platform/files/change.ts";
import { type Entry, hashOf, readEntry } from "../../platform/files/entry.ts";
import type { Version } from "./copies.ts";
import { type NetChange, type Step, type Transition, forgetFrom, historyOf, netChanges, record, sameVersion } from "./history.ts";
import type { Workspace } from "./journal.ts";


export interface Restoration {
  changes: FileChange[];
  /** A sentence for each file that cannot be restored. */
  obstacles: string[];
}

/** What it takes to put files back as they were before `net`. A file that is back already is left out. */
export function planRestoration(net: NetChange[], workspace: Workspace): Restoration {
  const plan: Restoration = { changes: [], obstacles: [] };
  // In reverse, so that a new folder is emptied before the file that it was made for goes.
  for (const change of net.toReversed()) {
    try {
      const outcome = reverse(change, workspace);
      if (typeof outcome === "string") {
        plan.obstacles.unshift(outcome);
      } else if (outcome !== undefined) {
        plan.changes.push(outcome);
      }
    } catch (error) {
      plan.obstacles.unshift(describeError(error));
    }
  }
  return plan;
}

function reverse(change: NetChange, { cwd, copies }: Workspace): FileChange | string | undefined {
  const { path, before, after, ownFolder, interleaved } = change;
  const shown = shownPath(cwd, path);
  if (realName("/", path) !== path) {
    return `${shown} now lies behind a link.`;
  }
  const current = readEntry(path, shown);
  if (sameVersion(versionOf(current), before)) {
    return undefined;
  }
  const earlier = before && copies.fetch(before, shown);
  if (interleaved || !sameVersion(versionOf(current), after)) {
    const copy = before ? ` Its earlier content is in ${copies.pathOf(before)}` : "";
    return `${shown} has other changes too, which would be lost.${copy}`;
  }
  return { path, before: current, after: earlier, ownFolder };
}

function versionOf(entry: Entry | undefined): Version | undefined {
  return entry && { kind: entry.kind, hash: hashOf(entry.bytes) };
}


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


/**
 * After a rollback the files are still as the abandoned line of talk left them. That difference is
 * recorded as one turn of this one, so the offer is an `/undo`, and stays open if it is declined.
 */
export async function offerRestoration(
  workspace: Workspace,
  abandoned: Pick<Conversation, "state">,
  { person, emit }: { person: Person; emit: Emit },
): Promise<void> {
  const conversation = workspace.conversation();
  const route = routeBetween(historyOf(conversation), historyOf(abandoned));
  const differing = netChanges(route).filter(({ before, after }) => !sameVersion(before, after));
  if (differing.length === 0) {
    return;
  }
  const paths = new Set(differing.map(({ path }) => path));
  record(
    conversation,
    crypto.randomUUID(),
    route.filter(({ path }) => paths.has(path)),
  );
  const files = `${plural(paths.size, "file")} changed since that point (${listNames(differing, workspace.cwd)})`;
  const restoration = (await person.confirm(`${files}. Restore?`))
    ? undoLastTurn(workspace, true)
    : undefined;
  if (restoration === undefined) {
    emit({ type: "notice", text: `${files}. Use /undo to restore, or /diff to look first.` });
    tellModel(workspace, "These files have changed since the last message", differing);
  } else {
    emit({ type: "output", text: `${describeRestoration(restoration, workspace.cwd)}\n` });
  }
}

/** Back along the steps that only `from` has, then on along those that only `to` has. */
function routeBetween(from: Step[], to: Step[]): Transition[] {
  const shared = from.filter(({ id }, index) => to[index]?.id === id).length;
  const back = from.slice(shared).map(({ path, before, after }) => ({ path, before: after, after: before }));
  return [...back.reverse(), ...to.slice(shared)];
}
