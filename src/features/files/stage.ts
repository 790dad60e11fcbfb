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
import type { Entry } from "../../platform/files/entry.ts";
import { TextFile } from "../../platform/files/text-file.ts";
import { realPath } from "../../platform/paths.ts";
import type { Undo } from "../undo/feature.ts";
import { markSeen, seen } from "./reads.ts";

export interface PlannedChange extends FileChange {
  /** The path as the model wrote it, and as the gate judged it. */
  given: string;
  /** The model supplied all of the new content, so it need not read the file to know it. */
  whole?: boolean;
}

const VERBS = { create: "Created", update: "Updated", delete: "Deleted" };

const COMMENT = /^(?:\{?\/\*+|\/\/+|#+|--|;+|%+|<!--|\(\*|[[(<](?=\s*(?:\.\.\.\s|…))|(?=\.\.\.\s|…))\s*(.*)$/;
const ELLIPSIS = /^[[(]?(?:\.\.\.|…)|(?:\.\.\.|…)[\s\])*/}>-]*$/;
const ALLUSION =
  /\b(?:rest|remain\w*|existing|unchanged|same|others?|previous|original|before|omitted|truncated|snip\w*|etc|so on|more (?:code|lines))\b/i;

const THINGS =
  "(?:code|file|content|lines|functions?|methods?|class|implementation|imports|tests|logic|config\\w*)";
const KEPT = "(?:unchanged|the same|as before|as is|as above|omitted|(?:goes? )?here)";
/** Wording that stands for missing content with no ellipsis. It must be the whole comment. */
const STATEMENT = new RegExp(
  `^[[(]?(?:(?:the )?(?:rest|remainder) of (?:the |your )?(?:\\w+ )?${THINGS}(?: (?:is|are|remains?|stays?))?(?: ${KEPT})?` +
    `|(?:keep |all |the |your )*(?:existing|remaining|other|previous|original) ${THINGS}(?: (?:is|are|remains?|stays?))? ${KEPT}` +
    `|(?:the )?(?:rest|others|everything else)(?: (?:is|are|remains?|stays?))? ${KEPT}` +
    `|(?:\\w+ ){0,3}omitted for brevity|same as before|existing code)\\W*$`,
  "i",
);

/** How `read` ends a line that it cut. The diff cuts lines too, but only far longer ones. */
const CUT_LINE = /^.{1000,3000}(\[… [\d,]+ more characters?\])$/s;

const LONGEST_PLACEHOLDER = 120;
/** A longer comment with an ellipsis is prose. */
const MOST_WORDS = 9;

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
      const text = `${files.map(summarise).join("\n")} ${remark}`.trimEnd();
      const changed = files.map(({ path, change }, index) => ({
        path,
        change,
        textBefore: () => textOf(changes[index]?.before),
      }));
      return { text, display, changes: changed };
    },
  };
}

async function textOf(entry: Entry | undefined): Promise<string> {
  return (entry && (await TextFile.decode(entry.bytes))?.text) ?? "";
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

/** A new comment such as `// ... rest unchanged`, in a change that also takes lines away. */
export function findPlaceholder({ hunks, removed }: FileDiff): string | undefined {
  if (removed === 0) {
    return undefined;
  }
  const lines = hunks.split("\n");
  const signed = (sign: string) =>
    lines.filter((line) => line[0] === sign).map((line) => line.slice(1).trim());
  const existing = new Set(signed("-"));
  const added = signed("+").filter((line) => !existing.has(line));
  return added.find(isPlaceholder) ?? added.map((line) => CUT_LINE.exec(line)?.[1]).find(Boolean);
}

function isPlaceholder(line: string): boolean {
  const comment = line.length > LONGEST_PLACEHOLDER ? undefined : COMMENT.exec(line)?.[1];
  if (comment === undefined) {
    return false;
  }
  const terse = (comment.match(/\w+/g) ?? []).length <= MOST_WORDS;
  return STATEMENT.test(comment) || (terse && ELLIPSIS.test(comment) && ALLUSION.test(comment));
}
