import { z } from "zod";
import { Failure, describeError } from "../../core/failure.ts";
import { type JsonObject, isJsonObject } from "../../core/json.ts";
import { lineNumbersAt } from "../../core/lines.ts";
import { type Tool, declareTool, defineTool } from "../../core/tool.ts";
import type { Undo } from "../undo/feature.ts";
import { type Located, locate, nearestLines } from "./match/locate.ts";
import { asLfText, decodeText, openFile } from "./open.ts";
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
/** What other agents call the parts of an entry in `edits`. */
const SPELLINGS = Object.entries({
  old: /^(?:old_?(?:string|str|text|content)?|search|find)$/i,
  new: /^(?:new_?(?:string|str|text|content)?|replace|replacement)$/i,
  all: /^(?:replace_?)?all$/i,
});

const simpleArgs = z.object({
  path: z.string().min(1),
  old: z.string().describe("The exact text to replace, copied from the file"),
  new: z.string().describe("The text to put in its place"),
  all: z.boolean().optional().describe("Replace every match, not just a unique one"),
});
const listedEdit = z.object({ old: z.string(), new: z.string(), all: z.boolean().optional() });
type Edit = z.output<typeof listedEdit>;

const args = simpleArgs
  .partial({ old: true, new: true })
  .extend({
    edits: z
      .array(z.preprocess(respell, listedEdit))
      .optional()
      .describe("In place of old and new: several, made in order, all or none"),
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
  return defineTool({
    name: EDIT,
    description: "Change, fix or add to an existing file, by replacing some of its text.",
    core: true,
    args,
    simpleArgs,
    example: { path: "app.py", old: "limit = 10", new: "limit = 20" },
    effects: ({ path }) => [{ kind: "write", path }],
    async stage({ path: given, old = "", new: replacement = "", all, edits: listed = [] }, context) {
      const edits: Edit[] = listed.length > 0 ? listed : [{ old, new: replacement }];
      if (edits.some((edit) => edit.old === "")) {
        throw new Failure(
          "old is empty. To insert, put a nearby line in both old and new. To create, use write.",
        );
      }
      const { path, entry } = openFile(context.cwd, given);
      const original = await decodeText(entry, given);
      const remarks = new Set<string>();
      let { bytes } = entry;
      for (const [index, edit] of edits.entries()) {
        try {
          const file = index === 0 ? original : original.withBytes(bytes);
          const located = locateOnce(
            file.text,
            { ...edit, all: edit.all ?? all },
            given,
            context.mayRead(path),
          );
          bytes = file.splice(located.splices);
          remarks.add(remarkOn(located));
        } catch (error) {
          const lead = `edit ${index + 1} of ${edits.length} failed, so none was made. Send them all again.`;
          throw edits.length > 1 ? new Failure(`${lead} ${describeError(error)}`) : error;
        }
      }
      if (bytes.equals(entry.bytes)) {
        throw new Failure(`this edit leaves ${given} as it is. Make new differ from old.`);
      }
      const change = { given, path, before: entry, after: { ...entry, bytes } };
      return stageChanges([change], undo, context, [...remarks].filter(Boolean).join(" "));
    },
  });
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
  text: string,
  { all = false, ...texts }: Edit,
  given: string,
  mayQuote: boolean,
): Located {
  const edit = { old: asLfText(texts.old), new: asLfText(texts.new) };
  const located = locate(text, edit, all);
  if (located.splices.length === 0) {
    const hint = mayQuote ? adviceOnMiss(text, edit.old, edit.new) : "Read it first.";
    throw new Failure(`old was not found in ${given}. ${hint}`);
  }
  if (located.splices.length > 1 && !(all && located.exact)) {
    throw ambiguous(text, located, given);
  }
  return located;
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
