import { relative } from "node:path";
import { z } from "zod";
import { Failure } from "../../../core/failure.ts";
import { type Tool, declareTool, defineTool } from "../../../core/tool.ts";
import { shownPath } from "../../../platform/files/change.ts";
import { countFitting, printableName } from "./fit.ts";
import { TIMED_OUT, pathMatcher, ripgrep, rootOf } from "./ripgrep.ts";

const GLOB = declareTool("glob", {
  kind: "search",
  subject: "path",
  aliases: "search_files find find_files find_by_name file_search glob_file_search",
});

const MOST_SHOWN = 200;
const MOST_COLLECTED = 20_000;

export function globTool(home: string): Tool {
  return defineTool({
    name: GLOB,
    description: "Find files by name, with a pattern such as *.py or src/**/*.ts.",
    args: z.object({ pattern: z.string().min(1).max(1000), path: z.string().optional() }),
    example: { pattern: "src/**/*.ts" },
    effects: (args) => [{ kind: "read", path: splitPattern(args).folder }],
    async run(args, { cwd, signal, resultTokens }) {
      const { folder, pattern } = splitPattern(args);
      const root = rootOf(cwd, folder);
      if (!root.isFolder) {
        throw new Failure(`${folder} is a file. Give a folder as path.`);
      }
      const matches = pathMatcher(pattern);
      const found: string[] = [];
      const take = ([, path = ""]: RegExpExecArray) => {
        if (matches(relative(root.path, path)) || matches(shownPath(cwd, path))) {
          found.push(printableName(shownPath(cwd, path)));
        }
        return found.length < MOST_COLLECTED;
      };
      const end = await ripgrep({ home, root, flags: ["--files"], record: /([^\0]*)\0/gy, take, signal });
      const rows = found.sort().slice(0, Math.min(MOST_SHOWN, countFitting(found, resultTokens)));
      if (rows.length < found.length) {
        const atLeast = found.length === MOST_COLLECTED ? "At least " : "";
        rows.push(`[${atLeast}${found.length - rows.length} more. Narrow the pattern or path]`);
      }
      return { text: [...rows, ...(end.timedOut ? [TIMED_OUT] : [])].join("\n") || "No files match." };
    },
  });
}

/** A pattern that leaves the folder, such as `/etc/*.conf` or `../*.md`, names the folder to walk itself. */
function splitPattern({ pattern, path }: { pattern: string; path?: string }): {
  folder: string;
  pattern: string;
} {
  const fixed = /^(?:~|\.\.)?\/(?:[^*?[{]*\/)?/.exec(pattern)?.[0];
  if (fixed === undefined) {
    return { folder: path || ".", pattern };
  }
  const folder = fixed.startsWith("..") ? `${path || "."}/${fixed}` : fixed;
  return { folder, pattern: `./${pattern.slice(fixed.length) || "**"}` };
}
