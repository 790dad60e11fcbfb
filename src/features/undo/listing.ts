import { relative } from "node:path";
import type { Turn } from "../../core/turn.ts";
import { type Transition, historyOf, netChanges, sameVersion } from "./history.ts";

/** A line for the model that names each file that the file tools have left changed. */
export function listChangedFiles({ conversation, cwd }: Turn): string | undefined {
  const changed = netChanges(historyOf(conversation))
    .filter(({ before, after }) => !sameVersion(before, after))
    .map((change) => relative(cwd, change.path) + remarkOn(change));
  return changed.length > 0 ? `Files changed so far: ${changed.join(", ")}` : undefined;
}

function remarkOn({ before, after }: Transition): string {
  if (after === undefined) {
    return " (deleted)";
  }
  return before === undefined ? " (new)" : "";
}
