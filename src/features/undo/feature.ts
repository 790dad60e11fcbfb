import { relative } from "node:path";
import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import type { Conversation } from "../../core/conversation.ts";
import { Failure, UsageError, describeError } from "../../core/failure.ts";
import { listSome, plural } from "../../core/text.ts";
import type { Turn } from "../../core/turn.ts";
import { type FileChange, applyChanges, realName, shownPath } from "../../platform/files/change.ts";
import { diffOf } from "../../platform/files/diff.ts";
import { hashOf, readEntry, sameContent } from "../../platform/files/entry.ts";
import { realPath } from "../../platform/paths.ts";
import {
  Copies,
  type NetChange,
  type Step,
  type Transition,
  forgetFrom,
  historyOf,
  netChanges,
  record,
  sameVersion,
} from "./history.ts";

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

const MOST_NAMES = 20;

interface Restoration {
  changes: FileChange[];
  /** A sentence for each file that cannot be restored. */
  obstacles: string[];
}

export function undo(host: Host, copies: Copies, argument: string): string {
  if (argument !== "" && argument !== "skip") {
    throw new UsageError("Usage: /undo, or /undo skip to leave out files that cannot be restored.");
  }
  const restoration = undoLastTurn(host, copies, argument === "skip");
  if (restoration === undefined) {
    return "Nothing to undo.";
  }
  tellModel(host, "The user undid your changes to these files", restoration.changes);
  return describeRestoration(restoration, host.folder());
}

/**
 * After a rollback the files are still as the abandoned line of talk left them. That difference is
 * recorded as one turn of this one, so the offer is an `/undo`, and stays open if it is declined.
 */
async function offerRestoration(
  host: Host,
  copies: Copies,
  abandoned: Pick<Conversation, "state">,
): Promise<void> {
  const conversation = host.conversation();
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
  const files = `${plural(paths.size, "file")} changed since that point (${listNames(differing, host.folder())})`;
  const restoration = (await host.person.confirm(`${files}. Restore?`))
    ? undoLastTurn(host, copies, true)
    : undefined;
  if (restoration === undefined) {
    host.emit({ type: "notice", text: `${files}. Use /undo to restore, or /diff to look first.` });
    tellModel(host, "These files have changed since the last message", differing);
  } else {
    host.emit({ type: "output", text: `${describeRestoration(restoration, host.folder())}\n` });
  }
}

/** Back along the steps that only `from` has, then on along those that only `to` has. */
function routeBetween(from: Step[], to: Step[]): Transition[] {
  const shared = from.filter(({ id }, index) => to[index]?.id === id).length;
  const back = from.slice(shared).map(({ path, before, after }) => ({ path, before: after, after: before }));
  return [...back.reverse(), ...to.slice(shared)];
}

/** Half of a turn's changes seldom works, so one obstacle stops all of it unless `skipping`. */
function undoLastTurn(host: Host, copies: Copies, skipping: boolean): Restoration | undefined {
  const history = historyOf(host.conversation());
  const steps = history.slice(history.findLastIndex(({ turn }) => turn !== history.at(-1)?.turn) + 1);
  if (steps[0] === undefined) {
    return undefined;
  }
  const restoration = planRestoration(netChanges(steps), copies, host.folder());
  if (restoration.obstacles.length > 0 && !skipping) {
    const advice = "To revert the rest of that turn and go past it, use /undo skip.";
    throw new Failure(["Nothing was undone.", ...restoration.obstacles, advice].join("\n"));
  }
  applyChanges(restoration.changes, host.folder());
  forgetFrom(host.conversation(), steps[0]);
  return restoration;
}

/** What it takes to put files back as they were before `net`. A file that is back already is left out. */
function planRestoration(net: NetChange[], copies: Copies, cwd: string): Restoration {
  const plan: Restoration = { changes: [], obstacles: [] };
  // In reverse, so that a new folder is emptied before the file that it was made for goes.
  for (const change of net.toReversed()) {
    try {
      plan.changes.push(...reverse(change, copies, cwd));
    } catch (error) {
      plan.obstacles.unshift(describeError(error));
    }
  }
  return plan;
}

/** Throws if the file cannot be restored. */
function reverse(change: NetChange, copies: Copies, cwd: string): FileChange[] {
  const { path, before, after, ownFolder, interleaved } = change;
  const shown = shownPath(cwd, path);
  if (realName("/", path) !== path) {
    throw new Failure(`${shown} now lies behind a link.`);
  }
  const current = readEntry(path, shown);
  const version = current && { kind: current.kind, hash: hashOf(current.bytes) };
  if (sameVersion(version, before)) {
    return [];
  }
  const earlier = before && copies.fetch(before, shown);
  if (interleaved || !sameVersion(version, after)) {
    const copy = before ? ` Its earlier content is in ${copies.pathOf(before)}` : "";
    throw new Failure(`${shown} has other changes too, which would be lost.${copy}`);
  }
  return [{ path, before: current, after: earlier, ownFolder }];
}

function describeRestoration({ changes, obstacles }: Restoration, cwd: string): string {
  const done = changes.map(({ path, after }) => `${after ? "Restored" : "Removed"} ${shownPath(cwd, path)}`);
  const lines = [...done.reverse(), ...obstacles.map((obstacle) => `Skipped: ${obstacle}`)];
  return lines.join("\n") || "The files were already as before that turn.";
}

function tellModel(host: Host, opening: string, changes: Pick<FileChange, "path">[]): void {
  if (changes.length > 0) {
    const text = `${opening}: ${listNames(changes, host.folder())}. Read them again before you rely on them.`;
    host.conversation().append({ type: "note", text });
  }
}

function listNames(changes: Pick<FileChange, "path">[], cwd: string): string {
  const names = changes.map(({ path }) => shownPath(cwd, path)).sort();
  return listSome(names, MOST_NAMES);
}
