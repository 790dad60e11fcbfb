import { relative } from "node:path";
import { describeError } from "../../core/failure.ts";
import type { SlashCommand, Turn } from "../../core/turn.ts";
import { realName, shownPath } from "../../platform/files/change.ts";
import { diffOf } from "../../platform/files/diff.ts";
import { readEntry, sameContent } from "../../platform/files/entry.ts";
import { realPath } from "../../platform/paths.ts";
import { type NetChange, type Transition, historyOf, netChanges, sameVersion } from "./history.ts";
import type { Workspace } from "./journal.ts";


export function diffCommand(workspace: Workspace): SlashCommand {
  return {
    name: "diff",
    usage: "[PATH]",
    summary: "Show what the file tools changed in this session",
    immediate: true,
    async run(argument) {
      const scopes = [realPath, realName].map((resolve) => resolve(workspace.cwd, argument));
      const inScope = ({ path }: NetChange) =>
        argument === "" || scopes.some((scope) => `${path}/`.startsWith(scope.replace(/\/?$/, "/")));
      const sections: string[] = [];
      for (const change of netChanges(historyOf(workspace.conversation())).filter(inScope)) {
        sections.push(
          await sectionFor(change, workspace).catch((error: unknown) => `${describeError(error)}\n`),
        );
      }
      return sections.join("").replace(/\n$/, "") || `No changes${argument ? ` in ${argument}` : ""}.`;
    },
  };
}

/** From before the first change to what is on disk now, as a unified diff. */
async function sectionFor({ path, before: version }: NetChange, { cwd, copies }: Workspace): Promise<string> {
  const shown = shownPath(cwd, path);
  const before = version && copies.fetch(version, shown);
  const after = readEntry(path, shown);
  if (sameContent(before, after)) {
    return "";
  }
  const { hunks } = await diffOf({ path, before, after }, cwd);
  const name = (side: string) => (shown.startsWith("/") ? shown : `${side}/${shown}`);
  const header = `--- ${before ? name("a") : "/dev/null"}\n+++ ${after ? name("b") : "/dev/null"}\n`;
  return header + (hunks || "(no lines of text differ)\n");
}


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
