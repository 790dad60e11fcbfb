import { basename, dirname } from "node:path";
import type { Conversation } from "../../core/conversation.ts";
import { Failure } from "../../core/failure.ts";
import { clipLine, numbered } from "../../core/lines.ts";
import type { Display, FileDiff, StagedCall, ToolContext } from "../../core/tool.ts";
import { isWithin } from "../../core/within.ts";
import {
  type FileChange,
  changedMeanwhile,
  outermostMissingFolder,
  realName,
} from "../../platform/files/change.ts";
import { diffOf } from "../../platform/files/diff.ts";
import { type Entry, storedPath } from "../../platform/files/entry.ts";
import { TextFile } from "../../platform/files/text-file.ts";
import { withFoldersLocked } from "../../platform/lock.ts";
import { realPath } from "../../platform/paths.ts";
import { MASK } from "../../platform/secrets.ts";
import type { Undo } from "../undo/feature.ts";
import { type Rewrite, findLoss, masksIn } from "./loss.ts";
import { cellText, isNotebookName } from "./notebook/notebook.ts";
import { linesAfterChange, markSeen, unseenLines } from "./reads.ts";

export interface PlannedChange extends FileChange {
  /** The path as the model wrote it, and as the gate judged it. */
  given: string;
  /** The model supplied all of the new content, so it need not read the file to know it. */
  whole?: boolean;
  /** What the file held under its old name. */
  movedFrom?: Entry;
  /** Its new path, on a disk that takes that for the same name as `path`. */
  respelled?: string;
}

const VERBS = { create: "Created", update: "Updated", delete: "Deleted" };
const MASK_STORED = `It now holds the text ${MASK}, which is plank's mask and no real value. If one belongs there, tell the user.`;
const MOST_SHOWN_LINES = 12;
const LONGEST_SHOWN_LINE = 200;

interface Staging {
  /** It follows the summary. */
  remark?: string;
  /** The result shows the changed lines, since the model could not tell from its call how they would look. */
  showsLines?: boolean;
  /** How many lines the model says that it means to lose. */
  confirmedLoss?: number;
}

/** Previews `changes`, and makes exactly those when run. */
export async function stageChanges(
  changes: PlannedChange[],
  undo: Undo,
  context: ToolContext,
  { remark = "", showsLines, confirmedLoss }: Staging = {},
): Promise<StagedCall> {
  const { cwd, signal, turn } = context;
  changes.forEach((change) => requireRealFolder(change, cwd));
  const files = await Promise.all(changes.map((change) => diffOf(change, cwd)));
  const rewrites = await Promise.all(changes.map((change) => rewriteOf(change, turn.conversation)));
  await refuseLosses(
    rewrites.filter((rewrite) => rewrite !== undefined),
    confirmedLoss,
  );
  const masks = rewrites.some((rewrite) => rewrite && masksIn(rewrite.after) > masksIn(rewrite.before));
  const display: Display = { kind: "diff", files };
  return {
    preview: display,
    rewrites: rewrites.filter((rewrite) => rewrite !== undefined),
    async run() {
      if (signal.aborted) {
        throw new Failure("the user interrupted the turn, so nothing was changed.");
      }
      commit(changes, undo, cwd);
      changes.forEach((change, index) => carryKnowledge(change, rewrites[index], turn.conversation));
      const summary = files.map((file, index) => summarise(file, changes[index])).join("\n");
      const shown = await Promise.all(
        files.flatMap((file, index) =>
          showsLines && context.mayRead(changes[index]?.path ?? "") ? [asRead(file, rewrites[index])] : [],
        ),
      );
      const opening = [summary, remark, masks && MASK_STORED].filter(Boolean).join(" ");
      const changed = files.map(({ path, change }, index) => ({
        path,
        change,
        textBefore: () => textOf(changes[index]?.before),
      }));
      return { text: [opening, ...shown.flatMap(changedLines)].join("\n"), display, changes: changed };
    },
  };
}

/** Under the lock, another plank cannot replace a file between the check of its content and the write. */
function commit(changes: PlannedChange[], undo: Undo, cwd: string): void {
  changes.forEach((change) => requireRealFolder(change, cwd));
  changes.forEach((change) => requireSameTarget(change, cwd));
  const placed = changes.map((change) => ({ ...change, ownFolder: outermostMissingFolder(change.path) }));
  withFoldersLocked(
    placed.map(({ path, ownFolder }) => dirname(ownFolder ?? path)),
    () => undo.commit(placed),
  );
}

async function textOf(entry: Entry | undefined): Promise<string> {
  return (entry && (await TextFile.decode(entry.bytes))?.text) ?? "";
}

function summarise({ change, path, added, removed }: FileDiff, planned: PlannedChange | undefined): string {
  const renamed = planned?.respelled ? `, and renamed it to ${basename(planned.respelled)}` : "";
  return `${VERBS[change]} ${path} (+${added} -${removed})${renamed}.`;
}

/** The user is shown what changes in a notebook's file, and the model what changes in its cells. */
async function asRead(file: FileDiff, rewrite: Rewrite | undefined): Promise<FileDiff> {
  const entry = (text: string): Entry => ({ kind: "file", bytes: Buffer.from(text) });
  return rewrite && isNotebookName(rewrite.path)
    ? diffOf({ path: file.path, before: entry(rewrite.before), after: entry(rewrite.after) }, "/")
    : file;
}

/** The new lines with their numbers, and one line on each side of a change. */
function changedLines({ hunks }: FileDiff): string[] {
  const lines = hunks.split("\n").filter((line) => !line.startsWith("\\"));
  const rows: string[] = [];
  let number = 0;
  for (const [index, line] of lines.entries()) {
    number = Number(/^@@ \S+ \+(\d+)/.exec(line)?.[1] ?? number);
    if (/^[ +]/.test(line)) {
      const isNear = lines.slice(index - 1, index + 2).some((other) => /^[-+]/.test(other));
      rows.push(...(isNear ? [numbered(clipLine(line.slice(1), LONGEST_SHOWN_LINE), number)] : []));
      number += 1;
    }
  }
  // The model has just written the middle. Its slips show at the edges.
  const half = MOST_SHOWN_LINES / 2;
  return rows.length > MOST_SHOWN_LINES + 1 ? [...rows.slice(0, half), "…", ...rows.slice(-half)] : rows;
}

/** Undefined for a deletion, which says what it loses. */
async function rewriteOf(change: PlannedChange, reader: Conversation): Promise<Rewrite | undefined> {
  const { given, path, before, after, whole, movedFrom } = change;
  const unseen = whole && before ? unseenLines(reader, path, before.bytes) : undefined;
  if (after === undefined) {
    return undefined;
  }
  const [old, fresh] = [await textOf(before ?? movedFrom), await textOf(after)];
  const [oldCells, freshCells] = [cellText(old, given), cellText(fresh, given)];
  if (oldCells !== undefined && freshCells === undefined) {
    throw new Failure(
      `${given} would no longer be a valid notebook, so it was not changed. Change its cells as read shows them.`,
    );
  }
  return { path: given, before: oldCells ?? old, after: freshCells ?? fresh, unseen };
}

async function refuseLosses(rewrites: Rewrite[], confirmed: number | undefined): Promise<void> {
  const losses = await Promise.all(rewrites.map(findLoss));
  const index = losses.findIndex(Boolean);
  const lines = losses.reduce((sum, loss) => sum + (loss?.lines ?? 0), 0);
  if (index !== -1 && confirmed !== lines) {
    throw new Failure(
      `${losses[index]?.cause}, so ${rewrites[index]?.path} was not changed. Use edit on just the lines that change. Only if the user wants them gone, send this call again with confirm_loss=${lines}.`,
    );
  }
}

/** A write makes its folders, and must not make a twin of one that has moved or whose name cannot be spelled. */
function requireRealFolder({ given, path, before }: PlannedChange, cwd: string): void {
  const missing = before === undefined ? (outermostMissingFolder(path) ?? path) : undefined;
  if (missing !== undefined && basename(missing).includes("\ufffd")) {
    throw new Failure(
      `a name on the way to ${given} is not valid UTF-8, so nothing was written. Tell the user to rename it.`,
    );
  }
  if (missing !== undefined && isWithin(missing, cwd)) {
    throw new Failure(
      `the working folder ${cwd} was moved or deleted, so nothing was written. Tell the user to start plank where the project is now.`,
    );
  }
}

/** A link on the way may have been pointed elsewhere while the user was deciding. */
function requireSameTarget({ given, path, after }: PlannedChange, cwd: string): void {
  if (storedPath((after === undefined ? realName : realPath)(cwd, given)) !== storedPath(path)) {
    throw changedMeanwhile(given);
  }
}

/** A model that knew a file still knows it after its own change. One that did not, still does not. */
function carryKnowledge(change: PlannedChange, rewrite: Rewrite | undefined, reader: Conversation): void {
  const { path, before, after, whole, respelled = path } = change;
  const unseen = whole ? [] : before && unseenLines(reader, path, before.bytes);
  if (after && rewrite && unseen) {
    const left = unseen.length === 0 ? [] : linesAfterChange(unseen, rewrite.before, rewrite.after);
    markSeen(reader, respelled, after.bytes, left);
  }
}
