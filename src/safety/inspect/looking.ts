// Which commands of a line only look, and the files that those could show.
import { basename, join, resolve } from "node:path";
import { orUndefined } from "../../core/failure.ts";
import { isWithin } from "../../core/within.ts";
import { findProjectRoot, isFolder, listEntries, realPath } from "../../platform/paths.ts";
import type { FileAction } from "../action.ts";
import type { LineParts } from "../decide.ts";
import { type Word, splitCommands } from "../shell-line.ts";
import { type Invocation, expandPath, hasOption, invocationsOf, invoke } from "./invocations.ts";

const always = () => true;
const hasWord = ({ words }: Invocation, pattern: RegExp) => words.some(({ text }) => pattern.test(text));
const showsHistory = (call: Invocation) =>
  !hasOption(call, "", "output", "ext-diff", "no-index") && !namesOtherFolder(call);

/** Each program, with a test that its arguments make it neither write nor start another. */
const LOOKING: Record<string, (call: Invocation) => boolean> = {
  cd: ({ words }) => words.length === 1 && words[0]?.text !== "-" && words[0]?.certain === undefined,
  pwd: always,
  echo: always,
  which: always,
  ls: always,
  wc: (call) => !hasOption(call, "", "files0-from"),
  cat: always,
  head: always,
  tail: always,
  nl: always,
  grep: always,
  rg: (call) => !hasOption(call, "z", "pre", "hostname-bin", "search-zip"),
  sort: (call) => !hasOption(call, "o", "output", "compress-program", "files0-from"),
  find: (call) => !hasWord(call, /^-(exec|ok|delete|fprint|fls|files0)/),
  sed: ({ options, operands }) =>
    options.join() === "-n" && /^\d+(,(\d+|\$))?p$/.test(operands[0]?.text ?? ""),
  "git status": always,
  "git ls-files": always,
  "git rev-parse": always,
  "git branch": ({ words }) => words.every(({ text }) => /^(-[arv]+|--(all|list|show-current))$/.test(text)),
  "git blame": showsHistory,
  "git diff": showsHistory,
  "git log": showsHistory,
  "git show": showsHistory,
};

/** These show at most a file's name or size. */
const SHOWS_NO_TEXT = new Set(["pwd", "echo", "which", "ls", "wc", "find", "git status", "git ls-files"]);

/** Other people's packages, whose test keys are nobody's secret, and git's own store. */
const NOT_WALKED = new Set([".git", "node_modules", ".venv", "venv"]);
/** A search of more than this is asked about as any command is. */
const MOST_WALKED = 20_000;

/** Nothing for a line that has more to it than its commands, such as a redirection to or from a file. */
export function partsOf(line: string, cwd: string): LineParts | undefined {
  const commands = splitCommands(line);
  if (commands === undefined || commands.some(({ writesFile, intricate }) => writesFile || intricate)) {
    return undefined;
  }
  const acting = commands.map(({ words }) => words).filter((words) => !onlyLooks(words, cwd));
  const shown = invocationsOf(line, cwd)
    .filter(({ name }) => Object.hasOwn(LOOKING, name) && !SHOWS_NO_TEXT.has(name))
    .map(filesShownBy);
  return shown.every((files) => files !== undefined) ? { acting, shown: shown.flat() } : undefined;
}

function onlyLooks([program, ...args]: Word[], cwd: string): boolean {
  if (program === undefined || /\s/.test(program.text) || [program, ...args].some(isComputed)) {
    return false;
  }
  // Git's own options, such as -c, can name a program.
  const opening = args.map(({ text }) => text).join("\0");
  if (program.text === "git" && !/^(--no-pager\0|-C\0[^\0]+\0)*[a-z]/.test(opening)) {
    return false;
  }
  const call = invoke(program.text, args, cwd);
  return Object.hasOwn(LOOKING, call.name) && LOOKING[call.name]?.(call) === true;
}

/** A wildcard can be worked out beforehand. A variable, a list in braces or another user's home cannot. */
function isComputed({ text, certain }: Word): boolean {
  return /^~[^/]/.test(text) || (certain !== undefined && /[$`(]|\{.*(,|\.\.)/s.test(text));
}

/** Given a folder outside its repository, `git diff` compares whatever that holds. */
function namesOtherFolder({ operands, folder }: Invocation): boolean {
  const top = findProjectRoot(folder);
  const paths = operands.flatMap((word) => expandPath(word, folder));
  return paths.some((path) => isFolder(path) && !isWithin(top, realPath("/", path)));
}

/** Nothing if they are too many to list. */
function filesShownBy(call: Invocation): FileAction[] | undefined {
  const { name, operands, folder } = call;
  const isSearch = name === "grep" || name === "rg";
  const hasPattern =
    isSearch && operands[0]?.certain === undefined && !hasOption(call, "ef", "regexp", "file", "files");
  const named = operands.slice(hasPattern ? 1 : 0).flatMap((word) => expandPath(word, folder));
  // As in `git show HEAD:.env`, which need not be on disk.
  const stored = name.startsWith("git ") ? call.words.map(({ text }) => text.replace(/^.*[:=]/s, "")) : [];
  const walks =
    name === "rg" ||
    (name === "grep" && hasOption(call, "rRd", "recursive", "dereference-recursive", "directories"));
  const found = walks ? filesSearchedBy(call, named) : [];
  const paths = [...named, ...stored.map((path) => resolve(folder, path))];
  return found && [...paths.map(reading), ...found];
}

function filesSearchedBy(call: Invocation, named: string[]): FileAction[] | undefined {
  // The value of an option, as in `-A 3`, passes for an operand, so only the last word is surely a place.
  const last = call.words.at(-1);
  const isPlace = last !== undefined && last === call.operands.at(-1) && named.length > 0;
  const afterOption = call.words.slice(-3, -1).some(({ text }) => /^-(-[\w-]+|\w*[ABCdefgmMtT])$/.test(text));
  const starts = [...named.filter(isFolder), ...(isPlace && !afterOption ? [] : [call.folder])];
  const skipsHidden =
    call.name === "rg" && !hasOption(call, "u.gt", "hidden", "unrestricted", "glob", "iglob", "type");
  const included = call.options.flatMap((option) => /^--include=(.+)/s.exec(option)?.[1] ?? []);
  const globs = hasOption(call, "", "exclude") ? [] : included.map((pattern) => new Bun.Glob(pattern));
  return walk(starts, skipsHidden)?.filter(
    ({ named: path }) => globs.length === 0 || globs.some((glob) => glob.match(basename(path))),
  );
}

function walk(starts: string[], skipsHidden: boolean): FileAction[] | undefined {
  const folders = new Set(starts.map((start) => reading(start).path));
  const files: FileAction[] = [];
  for (const folder of folders) {
    const entries = listEntries(folder);
    for (const entry of entries.filter(
      ({ name }) => !NOT_WALKED.has(name) && !(skipsHidden && name[0] === "."),
    )) {
      const named = join(folder, entry.name);
      const file: FileAction = entry.isSymbolicLink() ? reading(named) : { kind: "read", path: named, named };
      if (entry.isDirectory() || (entry.isSymbolicLink() && isFolder(file.path))) {
        folders.add(file.path);
      } else {
        files.push(file);
      }
    }
    if (files.length + folders.size > MOST_WALKED) {
      return undefined;
    }
  }
  return files;
}

function reading(named: string): FileAction {
  return { kind: "read", path: orUndefined(() => realPath("/", named)) ?? named, named };
}
