import { statSync } from "node:fs";
import { resolve } from "node:path";
import { unescape as decodePercent } from "node:querystring";
import { orUndefined } from "../../core/failure.ts";
import { isImagePath } from "../../core/images.ts";
import { MENTION_MARK, PATH_CHARACTER, UNSPACED, unescapeSpaces } from "../../core/mentions.ts";
import { expandHome } from "../../platform/paths.ts";

/** It only looks ahead, since the next mention may follow with no space between. */
const MENTION = new RegExp(
  String.raw`${MENTION_MARK}(?=(?:"([^"\n]{1,1024})")?(${PATH_CHARACTER}{0,1024}))`,
  "gu",
);
/** `:10-20`, `#L10-L20`, an editor's `#L10:20`, or one line. A compiler's `:10:5` ends in a column. */
const LINES = /^(?::(\d{1,9})(?:-(\d{1,9})|:\d+)?|#L(\d{1,9})(?:[-:]L?(\d{1,9}))?)(?!\d)/;
const CLOSING_PUNCTUATION = /[.,;:!?)'"]+$|'s$/;
/** Where a path may give way to its lines, or to the sentence. */
const PATH_END = new RegExp(String.raw`(?=:\d|#L\d|(?:[.,;:!?)'"]{0,8}|'s)(?:$|(?! )[\s${UNSPACED}]))`, "gu");
/** Each place where a path may end costs a look at the disk. */
const MOST_ENDS = 128;
/** A name may hold what looks like a mention, as `图标@2x.png` does, but not many. */
const BEFORE_MARK = new RegExp(`(?=${MENTION_MARK})`, "u");
const MOST_MARKS = 4;
/** In `docs/設計.md`, what follows `docs/` or `docs/設` is the rest of a name. */
const WITHIN_NAME = new RegExp(String.raw`(?<=[/${UNSPACED}])\p{L}+\.\w`, "uy");
/** The path that a word seems to mean, for when it names no file. */
const LIKELY_PATH = new RegExp(String.raw`^(?:[^@]*?\.\w[\w.]*(?![\w./-])|[^@${UNSPACED}]+)`, "u");
/** What a terminal types for a dropped file: its whole path, quoted or escaped, or its URL. */
const PASTED =
  /(?<=^|[\s(])(?:(["'])(~?\/[^\n]{1,1024}?)\1|((?:file:\/\/|~)?\/(?:\\.|[^ \t\r\n\\]){1,1024}))/g;

export interface Lines {
  first: number;
  last: number;
}

interface Mentions {
  /** Each is a path, with `:FIRST-LAST` after it if lines were named. */
  found: string[];
  /** The words that look meant for a file, and name none. */
  missed: string[];
}

/** What `text` names with `@`. A folder counts only with its final slash. */
export function findMentions(text: string, cwd: string): Mentions {
  const found = new Set<string>();
  const missed = new Set<string>();
  const isOneLine = !text.trim().includes("\n");
  let taken = 0;
  for (const { index, 1: quoted, 2: bare = "" } of text.matchAll(MENTION)) {
    const word = unescapeSpaces(bare).split(BEFORE_MARK, MOST_MARKS).join("");
    if (index < taken) {
      continue;
    }
    const path = (quoted === undefined ? pathsIn(word) : [quoted]).find((one) => isAttachable(one, cwd));
    taken = index + 1 + (path ?? quoted ?? "").length;
    if (path === undefined) {
      missed.add(quoted ?? likelyPath(word, isOneLine));
      continue;
    }
    const lines = readLines(quoted === undefined ? word.slice(path.length) : word);
    found.add(lines === undefined ? path : `${path}:${lines.first}-${lines.last}`);
  }
  return { found: [...found], missed: [...missed].filter(Boolean) };
}

/** The openings of a word that could be its path, longest first. */
function pathsIn(word: string): string[] {
  const ends = word
    .matchAll(PATH_END)
    .map(({ index }) => index)
    .filter((end) => {
      WITHIN_NAME.lastIndex = end;
      return end > 0 && !WITHIN_NAME.test(word);
    })
    .take(MOST_ENDS);
  return [...new Set([...ends, word.length])].reverse().map((end) => word.slice(0, end));
}

/** Pasted code is full of `@Override` and `@app.route(…)`, which are not worth a warning. Nor is a switch, such as `@!retrieve`. */
function likelyPath(word: string, isOneLine: boolean): string {
  const path = (LIKELY_PATH.exec(word)?.[0] ?? "").replace(CLOSING_PUNCTUATION, "");
  return /^(?:!|[\w.]+\()/.test(word) || !(isOneLine || /[./]/.test(path)) ? "" : path;
}

function readLines(rest: string): Lines | undefined {
  const [, ...groups] = LINES.exec(rest) ?? [];
  const numbers = groups.filter(Boolean).map((digits) => Math.max(1, Number(digits)));
  return numbers.length === 0 ? undefined : { first: Math.min(...numbers), last: Math.max(...numbers) };
}

/** Takes `path:10-20` apart, unless that is a file's name. */
export function splitLines(given: string, cwd: string): { path: string; lines?: Lines } {
  const start = given.search(/:\d{1,9}-\d{1,9}$/);
  return start < 0 || isAttachable(given, cwd)
    ? { path: given }
    : { path: given.slice(0, start), lines: readLines(given.slice(start)) };
}

/** A relative path without `@` is only talk about a file. */
export function findPastedImages(text: string, cwd: string): string[] {
  return [...text.matchAll(PASTED)]
    .map(([, , quoted, bare = ""]) => quoted ?? unescapePath(bare.replace(CLOSING_PUNCTUATION, "")))
    .filter((path) => isImagePath(path) && isAttachable(path, cwd));
}

function unescapePath(word: string): string {
  return word.startsWith("file://")
    ? decodePercent(word.slice("file://".length))
    : word.replaceAll(/\\(.)/g, "$1");
}

export function isAttachable(path: string, cwd: string): boolean {
  const entry = orUndefined(() => statSync(resolve(cwd, expandHome(path)), { throwIfNoEntry: false }));
  return (path.endsWith("/") ? entry?.isDirectory() : entry?.isFile()) ?? false;
}
