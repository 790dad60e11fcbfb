import { relative } from "node:path";
import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import { describeError } from "../../core/failure.ts";
import type { Turn } from "../../core/turn.ts";
import { type FileChange, applyChanges, realName, shownPath } from "../../platform/files/change.ts";
import { diffOf } from "../../platform/files/diff.ts";
import { readEntry, sameContent } from "../../platform/files/entry.ts";
import { realPath } from "../../platform/paths.ts";
import { Copies } from "./copies.ts";
import { type NetChange, type Transition, historyOf, netChanges, record, sameVersion } from "./history.ts";
import { offerRestoration, undo } from "./restore.ts";

export interface Undo extends Feature {
  /** Makes every change or none, and keeps what `/undo` needs. */
  commit(changes: FileChange[]): void;
}

/** The history is kept in the main conversation, so that it follows resume, fork and rollback, and covers subagents too. */
export function undoFeature(host: Host): Undo {
  const copies = new Copies(host.home, host.commandLine.has("no-session"), host.settings["undo.maxGb"] * 1e9);
  let turnId: string | undefined;
  return {
    stage: "undo",
    commit(changes) {
      if (turnId === undefined) {
        copies.makeRoom();
      }
      const transitions = changes.map(({ path, before, after, ownFolder }) => ({
        path,
        before: before && copies.keep(before),
        after: after && copies.keep(after),
        ownFolder,
      }));
      applyChanges(changes, host.folder());
      turnId ??= crypto.randomUUID();
      record(host.conversation(), turnId, transitions);
    },
    commands: [
      {
        name: "undo",
        usage: "[skip]",
        summary: "Revert the last turn that changed files",
        run: async (argument) => undo(host, copies, argument),
      },
      {
        name: "diff",
        usage: "[PATH]",
        summary: "Show what the file tools changed in this session",
        immediate: true,
        run: (argument) => showChanges(host, copies, argument),
      },
    ],
    // Each prompt or command is undone as a whole, with whatever its subagents changed.
    observe({ type }) {
      turnId = type === "end" ? undefined : turnId;
    },
    afterRollback: (abandoned) => offerRestoration(host, copies, abandoned),
    survivesCompaction: listChangedFiles,
    close: async () => copies.close(),
  };
}

async function showChanges(host: Host, copies: Copies, argument: string): Promise<string> {
  const cwd = host.folder();
  const scopes = [realPath, realName].map((resolve) => resolve(cwd, argument));
  const inScope = ({ path }: NetChange) =>
    argument === "" || scopes.some((scope) => `${path}/`.startsWith(scope.replace(/\/?$/, "/")));
  const sections: string[] = [];
  for (const change of netChanges(historyOf(host.conversation())).filter(inScope)) {
    sections.push(
      await sectionFor(change, copies, cwd).catch((error: unknown) => `${describeError(error)}\n`),
    );
  }
  return sections.join("").replace(/\n$/, "") || `No changes${argument ? ` in ${argument}` : ""}.`;
}

/** From before the first change to what is on disk now, as a unified diff. */
async function sectionFor(
  { path, before: version }: NetChange,
  copies: Copies,
  cwd: string,
): Promise<string> {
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
function listChangedFiles({ conversation, cwd }: Turn): string | undefined {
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
