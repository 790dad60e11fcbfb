import { clipLine } from "../../core/lines.ts";
import type { FileDiff } from "../../core/tool.ts";
import { type FileChange, shownPath } from "./change.ts";
import type { Entry } from "./entry.ts";
import { TextFile } from "./text-file.ts";

/** Beyond this a line is generated data, and would flood the screen. */
const LONGEST_SHOWN_LINE = 10_000;

/** A binary file's diff has no hunks. */
export async function diffOf({ path, before, after }: FileChange, cwd: string): Promise<FileDiff> {
  const [oldText, newText] = [await textOf(before), await textOf(after)];
  const hunks = Bun.diff.hunks(oldText, newText, { context: 3 });
  const count = (sign: string) =>
    hunks.flatMap(({ lines }) => lines.filter((line) => line[0] === sign)).length;
  return {
    path: shownPath(cwd, path),
    change: before === undefined ? "create" : after === undefined ? "delete" : "update",
    added: count("+"),
    removed: count("-"),
    hunks: hunks
      .map(formatHunk)
      .join("")
      .replaceAll("\r\n", keepsEndings(oldText, newText) ? "\n" : "\r\n"),
  };
}

/** Carriage returns are noise on screen, unless they are what changes. */
function keepsEndings(oldText: string, newText: string): boolean {
  const styleOf = (text: string) => [text.includes("\r\n"), /(?<!\r)\n/.test(text)].join();
  return !oldText.includes("\n") || !newText.includes("\n") || styleOf(oldText) === styleOf(newText);
}

async function textOf(entry: Entry | undefined): Promise<string> {
  const file = entry && (await TextFile.decode(entry.bytes));
  return file?.raw.toWellFormed() ?? "";
}

function formatHunk({ oldStart, oldLines, newStart, newLines, lines }: Bun.DiffHunk): string {
  // The format numbers an empty range by the line before it.
  const range = (start: number, length: number) => `${length === 0 ? start - 1 : start},${length}`;
  const header = `@@ -${range(oldStart, oldLines)} +${range(newStart, newLines)} @@`;
  return `${[header, ...lines.map((line) => clipLine(line, LONGEST_SHOWN_LINE))].join("\n")}\n`;
}
