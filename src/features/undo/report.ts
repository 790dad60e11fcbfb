// Changes in words, for the user and for the model.
import { dirname } from "node:path";
import type { ChangeSummary } from "../../core/events.ts";
import { describeError } from "../../core/failure.ts";
import { reveal } from "../../core/sanitize.ts";
import { listSome, plural } from "../../core/text.ts";
import { isWithin } from "../../core/within.ts";
import { realName, shownPath } from "../../platform/files/change.ts";
import { diffOf } from "../../platform/files/diff.ts";
import { readEntry, sameContent } from "../../platform/files/entry.ts";
import { realPath } from "../../platform/paths.ts";
import type { Copies } from "./copies.ts";
import { type Transition, netChanges } from "./history.ts";
import { findRemains, isPartOf } from "./moves.ts";
import { WHY, hasCopy, statsAt } from "./version.ts";

const MOST_IN_SUMMARY = 5;
const MOST_NAMES = 20;
const MOST_LINES = 50;
const MOST_FOR_MODEL = 100;
const REMARKS = { create: " (new)", update: "", delete: " (deleted)" };

/** A folder is named only if nothing in it is. */
export function worthNaming<Change extends Transition>(changes: Change[]): Change[] {
  const holders = new Set(changes.map(({ path }) => dirname(path)));
  return changes.filter(
    ({ path, before, after }) =>
      before?.why !== WHY.unwatched && (hasCopy(before) || hasCopy(after) || !holders.has(path)),
  );
}

/** On one line, whatever the name holds. */
function nameOf({ path, before, after }: Transition, cwd: string): string {
  const isFolder = (after ?? before)?.kind === "folder";
  return reveal(shownPath(cwd, path)).replaceAll("\n", "^J") + (isFolder ? "/" : "");
}

function kindOf({ before, after }: Transition): keyof typeof REMARKS {
  return before === undefined ? "create" : after === undefined ? "delete" : "update";
}

function listWithRemarks(changes: Transition[], cwd: string, most: number): string {
  return listSome(
    changes.map((change) => nameOf(change, cwd) + REMARKS[kindOf(change)]),
    most,
  );
}

export function listNames(changes: Transition[], cwd: string): string {
  const names = worthNaming(changes).map((change) => nameOf(change, cwd));
  return listSome(names.sort(), MOST_NAMES);
}

/** What the agent's calls changed, all in all. */
export function ownChanges(steps: Transition[]): Transition[] {
  return worthNaming(netChanges(steps.filter(({ unsure }) => !unsure)));
}

export function summarise(steps: Transition[], cwd: string): ChangeSummary | undefined {
  const changes = ownChanges(steps);
  if (changes.length === 0) {
    return undefined;
  }
  const moved = findRemains(netChanges(steps)).filter(({ canReturn }) => canReturn);
  const lost = changes
    .filter(({ before, after }) => before?.kind === "unheld" || after?.kind === "unheld")
    .filter(({ path }) => !moved.some((each) => isPartOf(each, path)));
  const caveat = lost.length > 0 ? ` /undo does not cover ${listNames(lost, cwd)}.` : "";
  return {
    text: `Changed ${plural(changes.length, "file")}: ${listWithRemarks(changes, cwd, MOST_IN_SUMMARY)}.${caveat}`,
    files: changes.map((change) => ({ path: shownPath(cwd, change.path), change: kindOf(change) })),
  };
}

/** A line for the model that names the files that it has left changed. */
export function listChangedFiles(steps: Transition[], cwd: string): string | undefined {
  const changes = ownChanges(steps);
  return changes.length > 0
    ? `Files changed so far: ${listWithRemarks(changes, cwd, MOST_FOR_MODEL)}`
    : undefined;
}

export function describeRestoration(made: Transition[], obstacles: string[], cwd: string): string {
  const done = worthNaming(made).map(
    (change) => `${change.after ? "Restored" : "Removed"} ${nameOf(change, cwd)}`,
  );
  return [...someLines(done), ...someLines(obstacles.map((obstacle) => `Skipped: ${obstacle}`))].join("\n");
}

export function someLines(lines: string[]): string[] {
  const rest = lines.length - MOST_LINES;
  return rest > 1 ? [...lines.slice(0, MOST_LINES), `… and ${rest} more`] : lines;
}

/** From before the first of the steps to what is on disk now, as a unified diff. `scope` is a path, or empty. */
export async function showChanges(
  steps: Transition[],
  scope: string,
  copies: Copies,
  cwd: string,
): Promise<string> {
  const scopes = scope === "" ? ["/"] : [realPath, realName].map((resolve) => resolve(cwd, scope));
  const firsts = new Map(steps.toReversed().map((step) => [step.path, step]));
  const sections: string[] = [];
  for (const step of steps) {
    if (firsts.get(step.path) === step && scopes.some((each) => isWithin(each, step.path))) {
      sections.push(
        await sectionFor(step, copies, cwd).catch((error: unknown) => `${describeError(error)}\n`),
      );
    }
  }
  return sections.join("").replace(/\n$/, "") || `No changes${scope ? ` in ${scope}` : ""}.`;
}

async function sectionFor(
  { path, before: version }: Transition,
  copies: Copies,
  cwd: string,
): Promise<string> {
  const shown = shownPath(cwd, path);
  if (version?.kind === "unheld") {
    return `Changes to ${shown} cannot be shown (${version.why}).\n`;
  }
  const before = hasCopy(version) ? { ...version, bytes: copies.fetch(version.hash, shown) } : undefined;
  const after = statsAt(path)?.isDirectory() === false ? readEntry(path, shown) : undefined;
  const modes = [before?.mode, after?.mode].map((mode) => mode?.toString(8));
  const modeLine = modes.includes(undefined) || modes[0] === modes[1] ? "" : `(mode ${modes.join(" to ")})\n`;
  const isSame = sameContent(before, after);
  if (isSame && modeLine === "") {
    return "";
  }
  const { hunks } = await diffOf({ path, before, after }, cwd);
  const name = (side: string) => (shown.startsWith("/") ? shown : `${side}/${shown}`);
  const header = `--- ${before ? name("a") : "/dev/null"}\n+++ ${after ? name("b") : "/dev/null"}\n`;
  return header + (hunks + modeLine || "(no lines of text differ)\n");
}
