import { z } from "zod";
import { Failure } from "../../core/failure.ts";
import { type Tool, type ToolContext, declareTool, defineTool } from "../../core/tool.ts";
import { realName } from "../../platform/files/change.ts";
import { type Entry, readEntry } from "../../platform/files/entry.ts";
import { realPath } from "../../platform/paths.ts";
import type { Undo } from "../undo/feature.ts";
import { confirmLoss } from "./loss.ts";
import { HOW } from "./notebook/cells.ts";
import { Notebook, isCellText, newNotebook, notebookFault } from "./notebook/notebook.ts";
import { asLfText, decodeText, notFound } from "./open.ts";
import { requireCurrentRead } from "./reads.ts";
import { repairContent } from "./repair.ts";
import { stageChanges } from "./stage.ts";

const WRITE = declareTool("write", {
  kind: "edit",
  subject: "path",
  aliases: "write_file write_to_file create_file save_file file_write",
  ruleAliases: "write_file",
  showsFile: true,
  translate(key, value, { path, file_path: filePath, filename }) {
    const isJson = [path, filePath, filename].some(
      (name) => typeof name === "string" && name.endsWith(".json"),
    );
    return key === "content" && isJson && Array.isArray(value)
      ? { content: JSON.stringify(value) }
      : undefined;
  },
});

export function writeTool(undo: Undo): Tool {
  return defineTool({
    name: WRITE,
    description: "Create a new file, or overwrite a whole file that you have read.",
    core: true,
    args: z.object({ path: z.string().min(1), content: z.string(), confirm_loss: confirmLoss }),
    example: { path: "notes.txt", content: "First line\n" },
    effects: ({ path }) => [{ kind: "write", path }],
    async stage({ path: given, content, confirm_loss: confirmedLoss }, context) {
      if (given.endsWith("/")) {
        throw new Failure(`${given} names a folder. Give a file's path; its folders are made for you.`);
      }
      const path = realPath(context.cwd, given);
      const before = readEntry(path, given);
      const { bytes, remark } = await wholeContent(before, content, given, context);
      if (before?.bytes.equals(bytes)) {
        return { run: async () => ({ text: `${given} already has this content.` }) };
      }
      requireCurrentRead(context.turn.conversation, given, path, before);
      const after: Entry = { kind: "file", bytes, mode: before?.mode };
      return stageChanges([{ given, path, before, after, whole: true }], undo, context, {
        remark,
        confirmedLoss,
      });
    },
  });
}

/** The model sees every file as UTF-8 with LF, so the encoding, BOM and line endings are kept for it. */
export async function wholeContent(
  entry: Entry | undefined,
  content: string,
  given: string,
  { turn }: ToolContext,
): Promise<{ bytes: Buffer; remark?: string }> {
  const file = entry && (await decodeText(entry, given));
  const target = { path: given, before: file?.text ?? "", reader: turn.conversation };
  const { text, remark: repair } = repairContent(content.toWellFormed(), target);
  if (isCellText(text, given)) {
    const [notebook, cells] = [file && Notebook.of(file, given), asLfText(text)];
    return {
      bytes: notebook?.splice([{ start: 0, end: notebook.text.length, text: cells }]) ?? newNotebook(cells),
      remark: repair,
    };
  }
  const fault = notebookFault(text, given);
  const remark = fault === undefined ? repair : `${fault} Write it as cells. ${HOW}`;
  if (file === undefined) {
    return { bytes: Buffer.from(text), remark };
  }
  const bytes = text.includes("\r\n")
    ? file.replaceVerbatim(text)
    : file.splice([{ start: 0, end: file.text.length, text }]);
  return { bytes, remark };
}

const DELETE = declareTool("delete", {
  kind: "delete",
  subject: "path",
  aliases: "delete_file remove_file rm",
});

/** Deleting a link removes the link, never what it points to. */
export function deleteTool(undo: Undo): Tool {
  return defineTool({
    name: DELETE,
    description: "Delete a file. The user can undo it.",
    args: z.object({ path: z.string().min(1) }),
    example: { path: "old.txt" },
    effects: ({ path }) => [{ kind: "delete", path }],
    async stage({ path: given }, context) {
      const path = realName(context.cwd, given);
      const before = readEntry(path, given);
      if (before === undefined) {
        throw notFound(path, given);
      }
      return stageChanges([{ given, path, before, after: undefined }], undo, context);
    },
  });
}
