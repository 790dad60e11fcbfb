import { join, resolve } from "node:path";
import type { Driver } from "../../../core/driver.ts";
import { MENTION_MARK, PATH_CHARACTER, spellMention, unescapeSpaces } from "../../../core/mentions.ts";
import type { SlashCommand } from "../../../core/turn.ts";
import { expandHome, isFolder, listFolder } from "../../../platform/paths.ts";
import { foldPath, searchPaths } from "./path-search.ts";

export interface Candidate {
  /** Replaces the word. It ends in a space unless the word can go on. */
  text: string;
  label: string;
  hint?: string;
}

export interface Completion {
  /** Where the word starts in the text. */
  start: number;
  word: string;
  candidates: Candidate[];
}

type Known = Pick<Driver, "commands" | "skills" | "cwd" | "files">;

const LAST_MENTION = new RegExp(`${MENTION_MARK}(?:(?!${MENTION_MARK})${PATH_CHARACTER}){0,1024}$`, "u");

/** One entry for each kind of word. `pattern` finds it at the end of what precedes the cursor. */
const sources: { pattern: RegExp; candidates(word: string, known: Known): Candidate[] }[] = [
  { pattern: /^\/[\w:-]*$/, candidates: commandCandidates },
  { pattern: LAST_MENTION, candidates: fileCandidates },
  { pattern: /(?<=^|[\s(])\$[\p{L}\p{N}_-]{0,64}$/u, candidates: skillCandidates },
];

export function complete(before: string, known: Known): Completion | undefined {
  for (const source of sources) {
    const match = source.pattern.exec(before);
    if (match !== null) {
      return { start: match.index, word: match[0], candidates: source.candidates(match[0], known) };
    }
  }
  return undefined;
}

/** What Tab can make of the word without choosing: the only candidate, or an opening that all share. */
export function extend({ word, candidates }: Completion): string {
  const [first = [], ...others] = candidates.map(({ text }) => Array.from(text));
  const parting = first.findIndex((character, index) => others.some((other) => other[index] !== character));
  const shared = first.slice(0, parting < 0 ? undefined : parting).join("");
  // Paths that match in their names may share only a folder, which would replace what was typed.
  const keepsWord = shared.length > word.length && foldPath(shared).includes(foldPath(word.slice(1)));
  return candidates.length === 1 || keepsWord ? shared : word;
}

function variantsOf(command: SlashCommand): SlashCommand[] {
  const variants = command.variants?.() ?? [];
  return [command, ...variants.map((name) => ({ ...command, name: `${command.name}:${name}`, summary: "" }))];
}

function commandCandidates(word: string, known: Known): Candidate[] {
  return known
    .commands()
    .flatMap((command) => (word.includes(":") ? variantsOf(command) : [command]))
    .filter(({ name }) => `/${name}`.startsWith(word.toLowerCase()))
    .toSorted((left, right) => left.name.localeCompare(right.name))
    .map(({ name, summary }) => ({ text: `/${name} `, label: `/${name}`, hint: summary }));
}

function skillCandidates(word: string, known: Known): Candidate[] {
  return known
    .skills()
    .filter(({ name }) => `$${name}`.startsWith(word))
    .map(({ name, summary }) => ({ text: `$${name} `, label: `$${name}`, hint: summary }));
}

/** The names that the word opens, as a shell offers them, and then the project's paths that hold it. */
function fileCandidates(word: string, known: Known): Candidate[] {
  const typed = unescapeSpaces(word.slice(1));
  const folder = typed.slice(0, typed.lastIndexOf("/") + 1);
  const opened = namesOpenedBy(typed.slice(folder.length), resolve(known.cwd, expandHome(folder)));
  // Someone who walks down through folders expects Tab to take the next step.
  const isWalking = opened.some((name) => folder !== "" || name.endsWith("/"));
  const elsewhere = isWalking || /^(?:$|~?\/|\.\.\/)/.test(typed) ? [] : searchPaths(known.files(), typed);
  return [...new Set([...opened.map((name) => folder + name), ...elsewhere])].map((path) => ({
    text: spellMention(path) + (path.endsWith("/") ? "" : " "),
    label: isWalking ? path.slice(folder.length) : path,
  }));
}

/** A folder's name ends in a slash. */
function namesOpenedBy(opening: string, folder: string): string[] {
  const wanted = foldPath(opening);
  return listFolder(folder)
    .filter((name) => foldPath(name).startsWith(wanted) && (opening !== "" || !name.startsWith(".")))
    .map((name) => (isFolder(join(folder, name)) ? `${name}/` : name));
}
