import { z } from "zod";
import { Failure } from "../../../core/failure.ts";
import { plural } from "../../../core/text.ts";
import { type Tool, type ToolContext, declareTool, defineTool } from "../../../core/tool.ts";
import { shownPath } from "../../../platform/files/change.ts";
import { countFitting, printableName } from "./fit.ts";
import { type Found, findMatches } from "./matches.ts";
import { TIMED_OUT, rootOf } from "./ripgrep.ts";

const SEARCH = declareTool("search", {
  kind: "search",
  subject: "path",
  aliases: "grep rg ripgrep grep_files grep_search search_text search_file_content",
  ruleAliases: "grep",
});

/** A local model pays for every line in prefill, and a longer list calls for a better query. */
const MOST_SHOWN_LINES = 200;
const MOST_CONTEXT_LINES = 20;
const LOOKS_LIKE_REGEX = /\.[*+]|\\[\w.([]|\||^\^|\$$|\[.+\]/;

export function searchTool(home: string): Tool {
  return defineTool({
    name: SEARCH,
    description: "Search the project's files for text. Use it to find where something is.",
    core: true,
    args: z.object({
      query: z.string().min(1).max(10_000),
      path: z.string().optional(),
      glob: z.string().max(1000).optional(),
      regex: z.boolean().optional(),
      case_sensitive: z.boolean().optional(),
      context: z.int().min(0).optional(),
    }),
    example: { query: "parse_args", glob: "*.py" },
    effects: ({ path }) => [{ kind: "read", path: path || "." }],
    async run(args, context) {
      if (args.query.includes("\0")) {
        throw new Failure("query cannot contain a NUL character.");
      }
      const root = rootOf(context.cwd, args.path || ".");
      const query = { ...args, context: Math.min(args.context ?? 0, MOST_CONTEXT_LINES) };
      const find = (regex: boolean) => findMatches(home, root, { ...query, regex }, context);
      const found = await find(args.regex ?? false);
      // Models write patterns and forget the flag.
      const retries = args.regex === undefined && isEmpty(found) && LOOKS_LIKE_REGEX.test(args.query);
      const second = retries ? await find(true).catch(() => found) : found;
      const remark = second !== found && !isEmpty(second) ? "\n[query was taken as a regex]" : "";
      return { text: report(second, context) + remark };
    },
  });
}

function isEmpty({ lines, timedOut }: Found): boolean {
  return lines.length === 0 && !timedOut;
}

function report({ lines, overflowed, timedOut }: Found, { cwd, resultTokens }: ToolContext): string {
  const sorted = lines.toSorted(
    (left, right) => Number(left.path > right.path) - Number(left.path < right.path),
  );
  const candidates = sorted.slice(0, MOST_SHOWN_LINES).map(({ path, number, matches, text }) => {
    const mark = matches ? ":" : "-";
    return `${printableName(shownPath(cwd, path))}${mark}${number}${mark}${text}`;
  });
  const rows = candidates.slice(0, countFitting(candidates, resultTokens));
  const rest = sorted.slice(rows.length).filter(({ matches }) => matches);
  const files = plural(new Set(rest.map(({ path }) => path)).size, "file");
  const more = `${overflowed ? "At least " : ""}${plural(rest.length, "more matching line")} in ${files}`;
  return [
    ...(rows.length > 0 ? rows : ["No matches."]),
    ...(rest.length > 0 ? [`[${more}. Narrow query, path or glob]`] : []),
    ...(timedOut ? [TIMED_OUT] : []),
  ].join("\n");
}
