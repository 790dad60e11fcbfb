import { homedir } from "node:os";
import { join, resolve } from "node:path";
import type { Driver } from "../../../core/driver.ts";
import { MENTION_MARK, PATH_CHARACTER, spellMention, unescapeSpaces } from "../../../core/mentions.ts";
import type { SlashCommand } from "../../../core/turn.ts";
import { isFolder, listFolder } from "../../../platform/paths.ts";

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

type Known = Pick<Driver, "commands" | "skills" | "cwd">;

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

/** The opening that every candidate shares. */
export function sharedOpening(candidates: Candidate[]): string {
  const [first = [], ...others] = candidates.map(({ text }) => Array.from(text));
  const parting = first.findIndex((character, index) => others.some((other) => other[index] !== character));
  return first.slice(0, parting < 0 ? undefined : parting).join("");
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

function fileCandidates(word: string, { cwd }: Known): Candidate[] {
  const path = unescapeSpaces(word.slice(1));
  const folder = path.slice(0, path.lastIndexOf("/") + 1);
  const opening = path.slice(folder.length).toLowerCase();
  const place = resolve(cwd, folder.replace(/^~(?=\/)/, homedir));
  return listFolder(place)
    .filter((name) => name.toLowerCase().startsWith(opening) && (opening !== "" || !name.startsWith(".")))
    .map((name) => {
      const ending = isFolder(join(place, name)) ? "/" : " ";
      return {
        text: spellMention(folder + name) + ending,
        label: (name + ending).trimEnd(),
      };
    });
}
