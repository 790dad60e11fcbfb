import { relative } from "node:path";
import { z } from "zod";
import { Failure } from "../../../core/failure.ts";
import { plural } from "../../../core/text.ts";
import { type Tool, type ToolContext, declareTool, defineTool } from "../../../core/tool.ts";
import { shownPath } from "../../../platform/files/change.ts";
import {
  type Root,
  TIMED_OUT,
  type WalkEnd,
  countFitting,
  pathMatcher,
  printableName,
  ripgrep,
  rootOf,
} from "./ripgrep.ts";

const SEARCH = declareTool("search", {
  kind: "search",
  subject: "path",
  aliases: "grep rg ripgrep grep_files grep_search search_text search_file_content",
  ruleAliases: "grep",
  translate(key, value) {
    const isInverse = ["ignore_case", "ignoreCase", "case_insensitive", "-i"].includes(key);
    return isInverse && typeof value === "boolean" ? { case_sensitive: !value } : undefined;
  },
});

/** A local model pays for every line in prefill, and a longer list calls for a better query. */
const MOST_SHOWN_LINES = 200;
const MOST_CONTEXT_LINES = 20;
const LOOKS_LIKE_REGEX = /\.[*+]|\\[\w.([]|\||^\^|\$$|\[.+\]/;

/** ripgrep cuts lines here, so that one huge line costs nothing. */
const LONGEST_PIPED_LINE = 4000;
const LONGEST_SHOWN_LINE = 240;
const MOST_COLLECTED_LINES = 5000;

/** The path, the line's number, the match's column unless the line is context, and the line. */
const RECORD = /([^\0]*)\0(\d+)(?::(\d+):|-)([^\n]*)\n/gy;

const searchArgs = z.object({
  query: z.string().min(1).max(10_000),
  path: z.string().optional(),
  glob: z.string().max(1000).optional(),
  regex: z.boolean().optional(),
  case_sensitive: z.boolean().optional(),
  context: z.int().min(0).optional(),
});

type Query = z.output<typeof searchArgs>;

interface FoundLine {
  path: string;
  number: number;
  /** False for a line of context. */
  matches: boolean;
  text: string;
}

export interface Found {
  lines: FoundLine[];
  /** More lines match than were collected. */
  overflowed: boolean;
  timedOut: boolean;
}

export function searchTool(home: string): Tool {
  return defineTool({
    name: SEARCH,
    description: "Search the project's files for text. Use it to find where something is.",
    core: true,
    args: searchArgs,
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

async function findMatches(home: string, root: Root, query: Query, context: ToolContext): Promise<Found> {
  const isShown = judge(root, query.glob, context);
  const lines: FoundLine[] = [];
  const take = ([, printed = "", number, column, text = ""]: RegExpExecArray) => {
    // A remark on a binary file has no NUL, so it runs into the path that follows it.
    const path = printed.replace(/^.*\(found "\\0" byte around offset \d+\)\r?\n/s, "");
    if (isShown(path)) {
      const matches = column !== undefined;
      lines.push({ path, number: Number(number), matches, text: excerpt(text, Number(column ?? 1)) });
    }
    return lines.length < MOST_COLLECTED_LINES;
  };
  const { signal } = context;
  const end = await ripgrep({ home, root, flags: flagsFor(query), record: RECORD, take, signal });
  if (lines.length === 0) {
    explainSilence(end, root);
  }
  const { timedOut } = end;
  return { lines, overflowed: lines.length === MOST_COLLECTED_LINES, timedOut };
}

function explainSilence({ stderr, remainder }: WalkEnd, root: Root): void {
  if (/regex|pattern/.test(stderr)) {
    const cause = /^(?:error: |compiled regex )(.*?)\.?$/im.exec(stderr)?.[1] ?? stderr.trim().split("\n")[0];
    throw new Failure(`query is not a valid regex: ${cause}. Fix it, or set regex to false.`);
  }
  if (!root.isFolder && remainder.includes("binary file matches")) {
    throw new Failure("the file has a match, but is binary, so no lines can be shown.");
  }
}

function flagsFor({ query, regex, case_sensitive: caseSensitive, context = 0 }: Query): string[] {
  const casing = caseSensitive ? "--case-sensitive" : "--ignore-case";
  const spansLines = query.includes("\n") || (regex && query.includes("\\n"));
  const pattern = regex ? query : query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  return [
    "--with-filename",
    "--no-heading",
    "--line-number",
    "--column",
    "--no-context-separator",
    "--crlf",
    "--engine=auto",
    `--max-columns=${LONGEST_PIPED_LINE}`,
    "--max-columns-preview",
    `--context=${context}`,
    caseSensitive === undefined ? "--smart-case" : casing,
    ...(spansLines ? ["--multiline"] : []),
    `--regexp=${pattern.replace(/\r?\n/g, "\\r?\\n")}`,
  ];
}

/**
 * The glob is applied here because ripgrep's own would override `.gitignore`.
 * A protected file leaves no trace, since even a count of them would confirm a guess at its content.
 */
function judge(
  root: Root,
  glob: string | undefined,
  { cwd, mayRead }: ToolContext,
): (path: string) => boolean {
  const matches = pathMatcher(glob || "*");
  const decide = (path: string) => {
    const names = [relative(root.path, path), shownPath(cwd, path)];
    return (glob?.startsWith("!") ? names.every(matches) : names.some(matches)) && mayRead(path);
  };
  let last = { path: "", shown: false };
  return (path) => {
    // A file that the call names has been through the gate itself.
    if (!root.isFolder) {
      return true;
    }
    last = last.path === path ? last : { path, shown: decide(path) };
    return last.shown;
  };
}

/** The part of a long line around the match, whose column counts bytes from 1. */
function excerpt(printed: string, column: number): string {
  const line = printed.replace(/\r$/, "").replace(/[\0-\x08\x0b-\x1f]/g, "\ufffd");
  if (line.length <= LONGEST_SHOWN_LINE) {
    return line;
  }
  if (column > LONGEST_PIPED_LINE) {
    return `${line.slice(0, LONGEST_SHOWN_LINE / 2)}… [match at byte ${column} of the line]`;
  }
  const before = Buffer.from(line).toString("utf8", 0, column - 1).length;
  const start = Math.max(0, before - LONGEST_SHOWN_LINE / 3);
  const end = start + LONGEST_SHOWN_LINE;
  return `${start > 0 ? "…" : ""}${line.slice(start, end)}${end < line.length ? "…" : ""}`;
}
