import { relative } from "node:path";
import { Failure } from "../../../core/failure.ts";
import type { ToolContext } from "../../../core/tool.ts";
import { shownPath } from "../../../platform/files/change.ts";
import { type Root, type WalkEnd, pathMatcher, ripgrep } from "./ripgrep.ts";

/** ripgrep cuts lines here, so that one huge line costs nothing. */
const LONGEST_PIPED_LINE = 4000;
const LONGEST_SHOWN_LINE = 240;
const MOST_COLLECTED_LINES = 5000;

export interface Query {
  query: string;
  regex: boolean;
  glob?: string;
  case_sensitive?: boolean;
  context?: number;
}

export interface FoundLine {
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

/** The path, the line's number, the match's column unless the line is context, and the line. */
const RECORD = /([^\0]*)\0(\d+)(?::(\d+):|-)([^\n]*)\n/gy;

export async function findMatches(
  home: string,
  root: Root,
  query: Query,
  context: ToolContext,
): Promise<Found> {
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
