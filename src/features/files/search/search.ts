import { z } from "zod";
import { Failure } from "../../../core/failure.ts";
import { estimateTokens, listSome, plural } from "../../../core/text.ts";
import { type Tool, type ToolContext, declareTool, defineTool } from "../../../core/tool.ts";
import { shownPath } from "../../../platform/files/change.ts";
import { realPath } from "../../../platform/paths.ts";
import { PathPattern } from "./pattern.ts";
import { type Root, TIMED_OUT, countFitting, printableName, rootOf } from "./ripgrep.ts";
import { TreeWalk } from "./walk.ts";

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
/** Of a list that cannot be shown whole, a few lines from each file say more than all those of the first. */
const MOST_SAMPLED_LINES = 30;
const MOST_COUNTED_FILES = 20;
const MOST_CONTEXT_LINES = 20;
const LOOKS_LIKE_REGEX = /\.[*+]|\\[\w.([]|\||^\^|\$$|\[.+\]/;
const LOOKS_LIKE_GREP = /\\\||\\\{\d/;

/** ripgrep cuts lines here, so that one huge line costs nothing. */
const LONGEST_PIPED_LINE = 4000;
const LONGEST_SHOWN_LINE = 240;
const MOST_COLLECTED_LINES = 20_000;
/** So that one log cannot use up the lines that are collected. */
const MOST_MATCHES_A_FILE = 1000;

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

interface Found {
  /** By file, then by number. */
  lines: FoundLine[];
  walk: TreeWalk;
}

/** One way to take a query. */
interface Reading {
  regex: string;
  remark?: string;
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
      const tried: TreeWalk[] = [];
      for (const { regex, remark } of readingsOf(args)) {
        const found = await findMatches(home, root, query, regex, context);
        if (found.lines.length > 0 || found.walk.timedOut) {
          return { text: [...report(found, context), ...(remark ? [remark] : [])].join("\n") };
        }
        tried.push(found.walk);
      }
      const notes = tried.slice(0, 1).flatMap((walk) => explainSilence(walk, root));
      const unsearched = args.glob && root.isFolder ? await explainGlob(home, root, args.glob, context) : [];
      return { text: ["No matches.", ...unsearched, ...notes].join("\n") };
    },
  });
}

/** In the order to try. Models write patterns and forget the flag, or write them as for grep. */
function readingsOf({ query, regex }: Query): Reading[] {
  const plainly = (text: string) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const literal = { regex: plainly(query) };
  // A line that `read` showed of a notebook is stored with escapes.
  const asJson = query.includes('"')
    ? [
        {
          regex: plainly(JSON.stringify(query).slice(1, -1)),
          remark: "[query was found with JSON's escapes]",
        },
      ]
    : [];
  if (regex === false) {
    return [literal, ...asJson];
  }
  const guessed = LOOKS_LIKE_REGEX.test(query)
    ? [{ regex: query, remark: "[query was taken as a regex]" }]
    : [];
  // To grep, a backslash makes these special. A model may also mix that with escapes that make them plain.
  const swapped = query.replace(/\\.|[|(){}+?]/gs, (found) =>
    found.length === 1 ? `\\${found}` : found.replace(/\\([|(){}+?])/, "$1"),
  );
  const asGrep = LOOKS_LIKE_GREP.test(query) ? [...new Set([swapped, query.replaceAll("\\|", "|")])] : [];
  return [
    ...(regex ? [{ regex: query }] : [literal, ...guessed]),
    ...asGrep.map((pattern) => ({ regex: pattern, remark: "[query was taken as a grep pattern]" })),
    ...(regex ? [] : asJson),
  ];
}

function report({ lines, walk }: Found, { cwd, resultTokens }: ToolContext): string[] {
  const nameOf = (path: string) => printableName(shownPath(cwd, path));
  const rowOf = ({ path, number, matches, text }: FoundLine) =>
    [nameOf(path), number, text].join(matches ? ":" : "-");
  const fitting = (among: FoundLine[], tokens: number) =>
    among.slice(0, countFitting(among.slice(0, MOST_SHOWN_LINES).map(rowOf), tokens));
  const ending = walk.timedOut ? [TIMED_OUT] : [];
  const whole = fitting(lines, resultTokens);
  if (!lines.slice(whole.length).some(({ matches }) => matches)) {
    return [...(whole.length > 0 ? whole.map(rowOf) : ["No matches."]), ...ending];
  }
  const matching = lines.filter(({ matches }) => matches);
  const files = [...Map.groupBy(matching, ({ path }) => path)].sort(
    ([, left], [, right]) => right.length - left.length,
  );
  const counts = files.map(
    ([path, { length }]) => `${nameOf(path)} (${length}${length >= MOST_MATCHES_A_FILE ? "+" : ""})`,
  );
  const counted = Math.min(MOST_COUNTED_FILES, countFitting(counts, resultTokens / 2));
  const isCut = lines.length >= MOST_COLLECTED_LINES || (files[0]?.[1].length ?? 0) >= MOST_MATCHES_A_FILE;
  const total = `${isCut ? "At least " : ""}${plural(matching.length, "matching line")} in ${plural(files.length, "file")}`;
  const footer = `[Not all are shown. ${total}: ${listSome(counts, counted)}. Narrow query, path or glob]`;
  const each = Math.max(1, Math.floor(MOST_SAMPLED_LINES / files.length));
  const sample = files.slice(0, MOST_SAMPLED_LINES).flatMap(([, own]) => own.slice(0, each));
  const isFlood = files.length > 1 && matching.length > MOST_SAMPLED_LINES;
  return [
    ...fitting(isFlood ? sample : lines, resultTokens - estimateTokens(footer)).map(rowOf),
    footer,
    ...ending,
  ];
}

async function findMatches(
  home: string,
  root: Root,
  query: Query,
  regex: string,
  context: ToolContext,
): Promise<Found> {
  const lines = new Map<string, FoundLine>();
  let last = { path: "", isShown: false };
  const take = ([, printed = "", number, column, text = ""]: RegExpExecArray) => {
    // A remark on a binary file has no NUL, so it runs into the path that follows it.
    const path = printed.replace(/^.*\(found "\\0" byte around offset \d+\)\r?\n/s, "");
    if (last.path !== path) {
      // A file that the call names has been through the gate itself. A protected file leaves no trace,
      // since even a count of them would confirm a guess at its content.
      last = { path, isShown: !root.isFolder || (walk.fits(path) && context.mayRead(realPath("/", path))) };
    }
    if (last.isShown) {
      const line = { path, number: Number(number), matches: column !== undefined };
      lines.set(`${number}:${path}`, { ...line, text: excerpt(text, Number(column ?? 1)) });
    }
    return lines.size < MOST_COLLECTED_LINES;
  };
  // ripgrep's own glob would override `.gitignore`.
  const pattern = query.glob ? new PathPattern(query.glob) : undefined;
  const walk = new TreeWalk(
    { home, root, pattern, flags: flagsFor(query, regex), record: RECORD, take },
    context,
  );
  await walk.run();
  const sorted = [...lines.values()].sort(
    (left, right) =>
      Number(left.path > right.path) - Number(left.path < right.path) || left.number - right.number,
  );
  return { lines: sorted, walk };
}

/** Goes by names alone, so it says nothing of what a protected file holds. */
async function explainGlob(home: string, root: Root, glob: string, context: ToolContext): Promise<string[]> {
  let fits: "none" | "protected" | "readable" = "none";
  const take = ([, path = ""]: RegExpExecArray) => {
    if (walk.fits(path)) {
      fits = context.mayRead(realPath("/", path)) ? "readable" : "protected";
    }
    return fits !== "readable";
  };
  const walk = new TreeWalk(
    { home, root, pattern: new PathPattern(glob), flags: ["--files"], take },
    context,
  );
  await walk.run();
  return {
    none: ["[glob fits no file]"],
    protected: ["[glob fits only protected files, which are searched only as path]"],
    readable: [],
  }[fits];
}

function explainSilence(walk: TreeWalk, root: Root): string[] {
  const error = walk.errors.find((message) => /regex|pattern/.test(message));
  if (error !== undefined) {
    const cause = /^(?:error: |compiled regex )(.*?)\.?$/im.exec(error)?.[1] ?? error.split("\n")[0];
    throw new Failure(`query is not a valid regex: ${cause}. Fix it, or set regex to false.`);
  }
  if (!root.isFolder && walk.remainder.includes("binary file matches")) {
    throw new Failure("the file has a match, but is binary, so no lines can be shown.");
  }
  return walk.describeSkipped();
}

function flagsFor({ query, case_sensitive: caseSensitive, context = 0 }: Query, regex: string): string[] {
  const casing = caseSensitive ? "--case-sensitive" : "--ignore-case";
  const spansLines = query.includes("\n") || /(?<!\\)(?:\\\\)*\\n/.test(regex);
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
    `--max-count=${MOST_MATCHES_A_FILE}`,
    `--context=${context}`,
    caseSensitive === undefined ? "--smart-case" : casing,
    ...(spansLines ? ["--multiline"] : []),
    `--regexp=${regex.replace(/\r?\n/g, "\\r?\\n")}`,
  ];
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
