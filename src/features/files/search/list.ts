import { type Dirent, readdirSync } from "node:fs";
import { join, relative } from "node:path";
import { z } from "zod";
import { Failure } from "../../../core/failure.ts";
import {
  type Extent,
  type Tool,
  type ToolContext,
  type ToolOutput,
  declareTool,
  defineTool,
} from "../../../core/tool.ts";
import { shownPath } from "../../../platform/files/change.ts";
import { explainFileError } from "../../../platform/files/entry.ts";
import { isFolder } from "../../../platform/paths.ts";
import { PathPattern } from "./pattern.ts";
import { type Root, TIMED_OUT, countFitting, printableName, ripgrep, rootOf } from "./ripgrep.ts";
import { TreeWalk, skippedIn, trackedButIgnored } from "./walk.ts";

const LIST = declareTool("list", {
  kind: "read",
  subject: "path",
  aliases: "ls list_dir list_directory list_files print_tree",
  // One level is listed, and the result shows which entries are folders.
  translate: (key) => (key === "depth" ? {} : undefined),
});

const GLOB = declareTool("glob", {
  kind: "search",
  subject: "path",
  aliases: "search_files find find_files find_by_name file_search glob_file_search",
});

const MOST_SHOWN = 200;
const MOST_COLLECTED = 20_000;

export function listTool(home: string): Tool {
  return defineTool({
    name: LIST,
    description: "List the files and folders in a folder.",
    args: z.object({ path: z.string().optional() }),
    example: { path: "src" },
    effects: ({ path }) => [{ kind: "read", path: path || "." }],
    run: ({ path }, context) => listFolder(home, path || ".", context),
  });
}

export async function listFolder(home: string, given: string, context: ToolContext): Promise<ToolOutput> {
  const root = rootOf(context.cwd, given);
  if (!root.isFolder) {
    throw new Failure(`${given} is a file. Use read.`);
  }
  const entries = entriesOf(root, given).filter(({ name }) => name !== ".git");
  const ignored = await ignoredIn(home, root, context.signal);
  const kept = entries.filter(({ name }) => !ignored.has(name));
  const names = (kept.length > 0 ? kept : entries)
    .map((entry) => printableName(entry.name) + (entry.isDirectory() ? "/" : ""))
    .sort();
  const rows = names.slice(0, countFitting(names, context.resultTokens));
  const extent: Extent = { path: given, unit: "entries", first: 1, last: rows.length, total: names.length };
  if (rows.length < names.length) {
    rows.push(`[${names.length - rows.length} more. Use glob to narrow them]`);
  }
  if (kept.length < entries.length) {
    rows.push(kept.length > 0 ? `[${entries.length - kept.length} ignored]` : "[All of these are ignored]");
  }
  return { text: rows.join("\n") || "[The folder is empty]", extents: [extent] };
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
  const { stderr } = await ripgrep({ home, root, flags, take: () => true, signal });
  const ignored = new Set(
    [...skippedIn(stderr)].flatMap(([path, reason]) =>
      reason === "ignored" ? [relative(root.path, path)] : [],
    ),
  );
  ignored.delete(".git");
  for (const path of ignored.size > 0 ? await trackedButIgnored(root.path, signal) : []) {
    ignored.delete(relative(root.path, path).replace(/\/.*/s, ""));
  }
  return ignored;
}

export function globTool(home: string): Tool {
  return defineTool({
    name: GLOB,
    description: "Find files by name, with a pattern such as *.py or src/**/*.ts.",
    args: z.object({ pattern: z.string().min(1).max(1000), path: z.string().optional() }),
    example: { pattern: "src/**/*.ts" },
    effects: (args) => [{ kind: "read", path: splitPattern(args).folder }],
    async run(args, context) {
      const { cwd, resultTokens } = context;
      const { folder, pattern } = splitPattern(args);
      const root = rootOf(cwd, folder);
      if (!root.isFolder) {
        throw new Failure(`${folder} is a file. Give a folder as path.`);
      }
      const names = new Set<string>();
      const take = ([, path = ""]: RegExpExecArray) => {
        if (walk.fits(path)) {
          names.add(printableName(shownPath(cwd, path)));
        }
        return names.size < MOST_COLLECTED;
      };
      const walk = new TreeWalk(
        { home, root, pattern: new PathPattern(pattern), flags: ["--files"], take },
        context,
      );
      await walk.run();
      const found = [...names].sort();
      const rows = found.slice(0, Math.min(MOST_SHOWN, countFitting(found, resultTokens)));
      if (rows.length < found.length) {
        const atLeast = found.length === MOST_COLLECTED ? "At least " : "";
        rows.push(`[${atLeast}${found.length - rows.length} more. Narrow the pattern or path]`);
      }
      if (found.length === 0 && !walk.timedOut) {
        const advice = isFolder(join(root.path, pattern))
          ? ["[The pattern is a folder. Add /** for its files]"]
          : [];
        rows.push("No files match.", ...advice, ...walk.describeSkipped());
      }
      return { text: [...rows, ...(walk.timedOut ? [TIMED_OUT] : [])].join("\n") };
    },
  });
}

/** A pattern that leaves the folder, such as `/etc/*.conf` or `../*.md`, names the folder to walk itself. */
function splitPattern({ pattern, path }: { pattern: string; path?: string }) {
  const fixed = /^(?:~|\.\.)?\/(?:[^*?[{]*\/)?/.exec(pattern)?.[0];
  if (fixed === undefined) {
    return { folder: path || ".", pattern };
  }
  const folder = fixed.startsWith("..") ? `${path || "."}/${fixed}` : fixed;
  return { folder, pattern: `./${pattern.slice(fixed.length) || "**"}` };
}
