import { type Dirent, readdirSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { Failure } from "../../../core/failure.ts";
import { type Tool, type ToolContext, declareTool, defineTool } from "../../../core/tool.ts";
import { explainFileError } from "../../../platform/files/entry.ts";
import { countFitting, printableName } from "./fit.ts";
import { type Root, ripgrep, rootOf } from "./ripgrep.ts";

const LIST = declareTool("list", {
  kind: "read",
  subject: "path",
  aliases: "ls list_dir list_directory list_files print_tree",
});

export function listTool(home: string): Tool {
  return defineTool({
    name: LIST,
    description: "List the files and folders in a folder.",
    args: z.object({ path: z.string().optional() }),
    example: { path: "src" },
    effects: ({ path }) => [{ kind: "read", path: path || "." }],
    run: async ({ path }, context) => ({ text: await listFolder(home, path || ".", context) }),
  });
}

export async function listFolder(home: string, given: string, context: ToolContext): Promise<string> {
  const root = rootOf(context.cwd, given);
  if (!root.isFolder) {
    throw new Failure(`${given} is a file. Use read.`);
  }
  const entries = entriesOf(root, given).filter(({ name }) => name !== ".git");
  const ignored = await ignoredIn(home, root, context.signal);
  const names = entries
    .filter(({ name }) => !ignored.has(join(root.path, name)))
    .map((entry) => printableName(entry.name) + (entry.isDirectory() ? "/" : ""))
    .sort();
  const rows = names.slice(0, countFitting(names, context.resultTokens));
  if (rows.length < names.length) {
    rows.push(`[${names.length - rows.length} more. Use glob to narrow them]`);
  }
  if (names.length < entries.length) {
    rows.push(`[${entries.length - names.length} ignored]`);
  }
  return rows.join("\n") || "[The folder is empty]";
}

function entriesOf(root: Root, given: string): Dirent[] {
  try {
    return readdirSync(root.path, { withFileTypes: true });
  } catch (error) {
    throw explainFileError(error, given);
  }
}

/** ripgrep lists no folders or links, but its debug log names every entry that a rule ignores. */
async function ignoredIn(home: string, root: Root, signal: AbortSignal): Promise<Set<string>> {
  const flags = ["--files", "--max-depth=1", "--debug"];
  const { stderr } = await ripgrep({ home, root, flags, record: /[^\0]*\0/gy, take: () => true, signal });
  return new Set(stderr.matchAll(/: ignoring (.+?): Ignore\(IgnoreMatch\(/gs).map(([, path]) => path ?? ""));
}
