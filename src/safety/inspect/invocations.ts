// The programs that a command line would start, each with the folder that it would start in.
import { join } from "node:path";
import { orUndefined } from "../../core/failure.ts";
import { findProjectRoot, isFolder, listFolder, realPath } from "../../platform/paths.ts";
import { analyseCommand, withoutGitOptions } from "../shell-analysis.ts";
import type { Word } from "../shell-line.ts";

export interface Invocation {
  /** The program's bare name, and for git its subcommand too, as in `git push`. */
  name: string;
  /** All of it, as a permission rule would name it. */
  text: string;
  folder: string;
  /** What follows `name`. */
  words: Word[];
  options: string[];
  operands: Word[];
  /** The operands after `--`. */
  paths: Word[];
}

const MOST_FOLDERS = 8;
const MOST_MATCHES = 2000;

/** Where a `cd` may have failed or ended with its subshell, a later command is listed for each folder. */
export function invocationsOf(line: string, cwd: string): Invocation[] {
  const hasSubshell = /(\(|-\w*c\s+["'])\s*(cd|pushd)\s|\bpopd\b/.test(line);
  const stopsAtFailure = !/[;\n]|\|\|/.test(line.trim());
  let folders = [cwd];
  return analyseCommand(line).programs.flatMap(({ name, args }) => {
    if (name !== "cd" && name !== "pushd") {
      return folders.map((folder) => invoke(name, args, folder));
    }
    const target = args.at(-1) ?? { text: "~" };
    const moved = folders.flatMap((folder) => folderNamed(target, folder) ?? []);
    const isSure = moved.length > 0 && !hasSubshell && (stopsAtFailure || moved.every(isFolder));
    const possible = moved.length > 0 ? moved : folders.map(findProjectRoot);
    folders = isSure ? moved : [...new Set([...folders, ...possible])].slice(0, MOST_FOLDERS);
    return [];
  });
}

export function invoke(program: string, args: Word[], start: string): Invocation {
  const isGit = program === "git";
  const all = isGit ? withoutGitOptions(args) : args;
  const leading = args.slice(0, args.length - all.length);
  const folder = leading
    .filter((_, index) => leading[index - 1]?.text === "-C")
    .reduce((from, word) => folderNamed(word, from) ?? from, start);
  const words = isGit ? all.slice(1) : all;
  const end = words.findIndex(({ text }) => text === "--");
  const [before, paths] = end < 0 ? [words, []] : [words.slice(0, end), words.slice(end + 1)];
  const isOption = ({ text }: Word) => /^-./s.test(text);
  return {
    name: isGit ? `git ${all[0]?.text}` : program,
    text: [program, ...all.map(({ text }) => text)].join(" "),
    folder,
    words,
    options: before.filter(isOption).map(({ text }) => text),
    operands: [...before.filter((word) => !isOption(word)), ...paths],
    paths,
  };
}

/** Whether one of these options is given: a letter, alone or among others, or a long name, whole or cut short. */
export function hasOption({ options }: Invocation, letters: string, ...names: string[]): boolean {
  return options.some((option) => {
    const [, long] = /^--([^=]{2,})/.exec(option) ?? [];
    return long === undefined
      ? option.split("").some((letter) => letters.includes(letter))
      : names.some((name) => name.startsWith(long));
  });
}

/** The word with the variables that are known here filled in. Nothing if it holds another. */
function withKnownVariables({ text, certain }: Word, folder: string): string | undefined {
  if (certain === undefined) {
    return text;
  }
  const known = text
    .replace(/^\$(HOME\b|\{HOME\})/, "~")
    .replace(/^\$(PWD\b|\{PWD\}|\(pwd\))/, ".")
    .replace(/^\$\(git rev-parse --show-toplevel\)/, () => findProjectRoot(folder));
  return /[$`]/.test(known) ? undefined : known;
}

function folderNamed(word: Word, folder: string): string | undefined {
  const text = withKnownVariables(word, folder);
  return text === undefined || text === "-" ? undefined : orUndefined(() => realPath(folder, text));
}

/** The paths that the shell would make of a word. A link at the end is followed only before a slash. */
export function expandPath(word: Word, folder: string): string[] {
  const text = withKnownVariables(word, folder);
  if (!text || text.includes("\0")) {
    return [];
  }
  const [first = "", ...rest] = text.split("/");
  const isRooted = first === "" || first === "~";
  let found = [isRooted ? realPath("/", first) : folder];
  for (const part of isRooted ? rest : [first, ...rest]) {
    const isPattern = word.certain !== undefined && /[*?[{]/.test(part);
    found = found
      .flatMap((path) => orUndefined(() => realPath("/", path)) ?? [])
      .flatMap((parent) => (isPattern ? matching(part, parent) : [part]).map((name) => join(parent, name)))
      .slice(0, MOST_MATCHES);
  }
  return found;
}

function matching(pattern: string, folder: string): string[] {
  const glob = new Bun.Glob(pattern.replace(/^!/, "\\!"));
  const showsHidden = /(^|[{,])\./.test(pattern);
  return listFolder(folder).filter((name) => (showsHidden || !name.startsWith(".")) && glob.match(name));
}
