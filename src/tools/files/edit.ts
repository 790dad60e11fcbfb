import { z } from "zod";
import { Failure } from "../../core/failure.ts";
import { type Tool, defineTool } from "../../core/tool.ts";
import type { JournalOf } from "../../os/files/journal.ts";
import { lineNumbersAt } from "./lines.ts";
import { type Located, locate } from "./match/locate.ts";
import { nearestLines } from "./match/nearest.ts";
import { asLfText, openText } from "./open.ts";
import { stageChanges } from "./stage.ts";

const MOST_LISTED_MATCHES = 8;
/** Shorter text turns up in a file by chance. */
const SHORTEST_TELLING_TEXT = 12;

export function editTool(journalOf: JournalOf): Tool {
  return defineTool({
    name: "edit",
    description: "Change, fix or add to an existing file, by replacing some of its text.",
    core: true,
    args: z.object({
      path: z.string().min(1),
      old: z.string().describe("The exact text to replace, copied from the file"),
      new: z.string().describe("The text to put in its place"),
      all: z.boolean().optional().describe("Replace every match, not just a unique one"),
    }),
    example: { path: "app.py", old: "limit = 10", new: "limit = 20" },
    effects: ({ path }) => [{ kind: "write", path }],
    async stage({ path: given, all = false, ...texts }, context) {
      const edit = { old: asLfText(texts.old), new: asLfText(texts.new) };
      if (edit.old === "") {
        throw new Failure(
          "old is empty. To insert, put a nearby line in both old and new. To create, use write.",
        );
      }
      const { path, entry, file } = await openText(context.cwd, given);
      const located = locate(file.text, edit, all);
      if (located.splices.length === 0) {
        const hint = context.mayRead(path) ? adviceOnMiss(file.text, edit.old, edit.new) : "Read it first.";
        throw new Failure(`old was not found in ${given}. ${hint}`);
      }
      if (located.splices.length > 1 && !(all && located.exact)) {
        throw ambiguous(file.text, located, given);
      }
      const bytes = file.splice(located.splices);
      if (bytes.equals(entry.bytes)) {
        throw new Failure(`this edit leaves ${given} as it is. Make new differ from old.`);
      }
      const change = { given, path, before: entry, after: { ...entry, bytes } };
      return stageChanges([change], journalOf(context), context, remarkOn(located));
    },
  });
}

function adviceOnMiss(text: string, old: string, replacement: string): string {
  const present = replacement.trim().length >= SHORTEST_TELLING_TEXT && text.includes(replacement);
  const nearest = nearestLines(text, old);
  const advice = nearest
    ? `Copy it exactly. The nearest lines:\n${nearest}`
    : "Read the file and copy it exactly.";
  return present ? `The file already contains new, so this edit may be done. ${advice}` : advice;
}

function ambiguous(text: string, { splices, exact }: Located, given: string): Failure {
  const starts = splices.slice(0, MOST_LISTED_MATCHES).map(({ start }) => start);
  const lines = [...new Set(lineNumbersAt(text, starts))].join(", ");
  const more = splices.length > starts.length ? ", …" : "";
  const advice = exact
    ? "Add nearby lines to old, or set all to true."
    : "Copy it exactly, with nearby lines.";
  const count = exact ? splices.length : "several";
  return new Failure(`old matches ${count} places in ${given} (lines ${lines}${more}). ${advice}`);
}

function remarkOn({ splices, exact }: Located): string {
  if (!exact) {
    return "old differed in white space or quotes; the file's indentation was kept.";
  }
  return splices.length > 1 ? `Replaced ${splices.length} matches.` : "";
}
