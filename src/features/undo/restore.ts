import { describeError } from "../../core/failure.ts";
import { type FileChange, realName, shownPath } from "../../platform/files/change.ts";
import { type Entry, hashOf, readEntry } from "../../platform/files/entry.ts";
import type { Version } from "./copies.ts";
import { type NetChange, sameVersion } from "./history.ts";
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
