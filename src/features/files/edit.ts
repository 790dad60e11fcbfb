import { z } from "zod";
import { Failure, describeError } from "../../core/failure.ts";
import { type JsonObject, isJsonObject } from "../../core/json.ts";
import { lineNumbersAt, lineStart } from "../../core/lines.ts";
import { type Tool, type ToolContext, declareTool, defineTool } from "../../core/tool.ts";
import type { Splice, TextFile } from "../../platform/files/text-file.ts";
import { MASK } from "../../platform/secrets.ts";
import type { Undo } from "../undo/feature.ts";
import { confirmLoss } from "./loss.ts";
import { locateDifference } from "./match/difference.ts";
import { type Located, locate } from "./match/locate.ts";
import { nearestLines } from "./match/nearest.ts";
import { locateWords } from "./match/words.ts";
import { Notebook } from "./notebook/notebook.ts";
import { type OpenFile, asLfText, decodeText, openFile } from "./open.ts";
import { withoutLineNumbers } from "./repair.ts";
import { stageChanges } from "./stage.ts";

const EDIT = declareTool("edit", {
  kind: "edit",
  subject: "path",
  aliases:
    "edit_file multi_edit search_replace search_and_replace str_replace replace replace_in_file replace_string_in_file patch_file",
  ruleAliases: "search_replace",
});

const MOST_LISTED_MATCHES = 8;
/** Shorter text turns up in a file by chance. */
const SHORTEST_TELLING_TEXT = 12;
const MOST_EDITS = 100;
const ALREADY_MADE = "An edit that was already made was skipped.";
/** What other agents call the parts of an entry in `edits`. */
const SPELLINGS = Object.entries({
  old: /^(?:old_?(?:string|str|text|content)?|search|find)$/i,
  new: /^(?:new_?(?:string|str|text|content)?|replace|replacement)$/i,
  all: /^(?:replace_?)?all$/i,
});

const singleEdit = z.object({
  path: z.string().min(1),
  old: z.string().describe("The exact text to replace, copied from the file"),
  new: z.string().describe("The text to put in its place"),
  all: z.boolean().optional().describe("Replace every match, not just a unique one"),
});
const listedEdit = z.object({ old: z.string(), new: z.string(), all: z.boolean().optional() });
type Edit = z.output<typeof listedEdit>;

/** The longer `old` is, the surer a small model is to miscopy it. */
const simpleArgs = singleEdit.extend({
  old: z.string().describe("The text of one line, copied exactly from the file"),
  new: z.string().describe("The changed line, and any lines to add after it"),
});

const args = singleEdit
  .partial({ old: true, new: true })
  .extend({
    edits: z
      .array(z.preprocess(respell, listedEdit))
      .optional()
      .describe("In place of old and new: several, made in order, all or none"),
    confirm_loss: confirmLoss,
  })
  .superRefine(({ edits = [], ...single }, context) => {
    const refuse = (key: string, message: string) =>
      context.addIssue({ code: "custom", path: [key], message });
    if (edits.length === 0) {
      (["old", "new"] as const)
        .filter((key) => single[key] === undefined)
        .forEach((key) => refuse(key, "missing"));
    } else if (single.old || single.new) {
      refuse("edits", "give either this, or old and new");
    } else if (edits.length > MOST_EDITS) {
      refuse("edits", `at most ${MOST_EDITS} in one call`);
    }
  });

export function editTool(undo: Undo): Tool {
  /** The last edit of each file, and the content that it was to leave. */
  const lastEdits = new Map<string, string>();
  return defineTool({
    name: EDIT,
    description: "Change, fix or add to an existing file, by replacing some of its text.",
    core: true,
    args,
    simpleArgs,
    example: { path: "app.py", old: "limit = 10", new: "limit = 20" },
    effects: ({ path }) => [{ kind: "write", path }],
    async stage(
      { path: given, old = "", new: replacement = "", all, edits: listed = [], confirm_loss: confirmedLoss },
      context,
    ) {
      const edits = (listed.length > 0 ? listed : [{ old, new: replacement }]).map((edit: Edit) => ({
        old: asLfText(edit.old),
        new: asLfText(edit.new),
        all: edit.all ?? all,
      }));
      if (edits.some((edit) => edit.old === "")) {
        throw new Failure(
          "old is empty. To insert, put a nearby line in both old and new. To create, use write.",
        );
      }
      const file = openFile(context.cwd, given);
      const { path, entry } = file;
      const keyOf = (bytes: Buffer) => `${Bun.hash(JSON.stringify(edits))} ${Bun.hash(bytes)}`;
      const { bytes, remarks } =
        lastEdits.get(path) === keyOf(entry.bytes)
          ? { bytes: entry.bytes, remarks: [ALREADY_MADE] }
          : await applyEdits(file, edits, context);
      if (bytes.equals(entry.bytes) && remarks.includes(ALREADY_MADE)) {
        return { run: async () => ({ text: `This edit was already made, so ${given} stays as it is.` }) };
      }
      if (bytes.equals(entry.bytes)) {
        throw new Failure(`this edit leaves ${given} as it is. Make new differ from old.`);
      }
      lastEdits.set(path, keyOf(bytes));
      const change = { given, path, before: entry, after: { ...entry, bytes } };
      return stageChanges([change], undo, context, {
        remark: remarks.join(" "),
        showsLines: true,
        confirmedLoss,
      });
    },
  });
}

async function applyEdits({ given, path, entry }: OpenFile, edits: Edit[], context: ToolContext) {
  const original = await decodeText(entry, given);
  const remarks: (string | undefined)[] = [];
  let { bytes } = entry;
  for (const [index, edit] of edits.entries()) {
    try {
      const file = viewFor(index === 0 ? original : original.withBytes(bytes), given, edit);
      const target = { path: given, before: edit.old, reader: context.turn.conversation };
      // `locate` takes the numbers off both texts when `old` has them too.
      const repaired = /^ *\d+\t/.test(edit.old) ? { text: edit.new } : withoutLineNumbers(edit.new, target);
      const { splices, remark } = locateOnce(
        file,
        { ...edit, new: repaired.text },
        given,
        context.mayRead(path),
      );
      bytes = file.splice(splices);
      remarks.push(repaired.remark, remark);
    } catch (error) {
      const lead = `edit ${index + 1} of ${edits.length} failed, so none was made. Send them all again.`;
      throw edits.length > 1 ? new Failure(`${lead} ${describeError(error)}`) : error;
    }
  }
  return { bytes, remarks: [...new Set(remarks)].filter(Boolean) };
}

/** A notebook is edited as cells, unless `old` is only in its JSON, as its metadata and the lines from `search` are. */
function viewFor(file: TextFile, given: string, { old }: Edit): TextFile | Notebook {
  const notebook = Notebook.of(file, given);
  const isJson = () => old.includes('"') && file.text.includes(old);
  return notebook && (notebook.text.includes(old) || !isJson()) ? notebook : file;
}

/** Any other key is refused: it may name another file, or a line. */
function respell(entry: unknown, context: z.RefinementCtx): unknown {
  if (!isJsonObject(entry)) {
    return entry;
  }
  const respelled: JsonObject = {};
  for (const [key, value] of Object.entries(entry).filter(([, given]) => given !== null)) {
    const [name] = SPELLINGS.find(([, spelling]) => spelling.test(key)) ?? [];
    if (name === undefined || (name in respelled && respelled[name] !== value)) {
      const message = name === undefined ? "no such argument" : "given twice, with different values";
      context.addIssue({ code: "custom", path: [key], message });
    } else {
      respelled[name] = value;
    }
  }
  return respelled;
}

/** The one place that an edit means, or with `all` every exact one. */
function locateOnce(
  file: TextFile | Notebook,
  { all = false, ...edit }: Edit,
  given: string,
  mayQuote: boolean,
): { splices: Splice[]; remark: string } {
  const { text } = file;
  const found = locate(text, edit, all);
  const inSources = file instanceof Notebook ? file.inSources(found.splices) : [];
  const located = inSources.length > 0 ? { ...found, splices: inSources } : found;
  const { splices, exact } = located;
  if (splices.length === 0) {
    // A change with the wrong context has to be shown, or the model could not check it.
    const difference =
      locateWords(text, edit) ?? (mayQuote && !all ? locateDifference(text, edit) : undefined);
    if (difference !== undefined) {
      return {
        splices: [difference],
        remark: "old did not match as a whole, so only what new changes was replaced.",
      };
    }
    const hint = mayQuote ? adviceOnMiss(text, edit.old, edit.new) : "Read it first.";
    throw new Failure(`old was not found in ${given}. ${hint}`);
  }
  if (splices.length > 1 && !(all && exact)) {
    throw ambiguous(text, located, given);
  }
  return splices.every((splice) => isMade(text, splice))
    ? { splices: [], remark: ALREADY_MADE }
    : { splices, remark: remarkOn(text, located) };
}

/** Whether the match is only a part of its own replacement, as `= 3` is of `= 30`. */
function isMade(text: string, { start, end, text: replacement }: Splice): boolean {
  const found = text.slice(start, end);
  // Doubling a backslash or a blank line is meant, even beside another.
  if (replacement.replaceAll(found, "").trim() === "") {
    return false;
  }
  for (
    let at = replacement.indexOf(found);
    at !== -1 && at <= start;
    at = replacement.indexOf(found, at + 1)
  ) {
    if (text.startsWith(replacement, start - at)) {
      return true;
    }
  }
  return false;
}

function adviceOnMiss(text: string, old: string, replacement: string): string {
  const present = replacement.trim().length >= SHORTEST_TELLING_TEXT && text.includes(replacement);
  if (old.includes(MASK) && !text.includes(MASK)) {
    return `${MASK} is plank's mask for a value that you cannot see. Leave that part out of old and new.`;
  }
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

function remarkOn(text: string, { splices, exact }: Located): string {
  if (!exact) {
    return "old differed in white space or quotes; the file's indentation was kept.";
  }
  if (splices.length > 1) {
    return `Replaced ${splices.length} matches.`;
  }
  return splices.some((splice) => dropsIndentation(text, splice))
    ? "The second line of new has no indentation. Check it."
    : "";
}

/** `old` starts after a line's indentation, and `new` goes on as if there were none. */
function dropsIndentation(text: string, { start, end, text: replacement }: Splice): boolean {
  const isUnindented = (lines: string) => /^.*\n[\p{L}_]/u.test(lines);
  return (
    /^[ \t]+$/.test(text.slice(lineStart(text, start), start)) &&
    isUnindented(replacement) &&
    !isUnindented(text.slice(start, end))
  );
}
