// How the pattern of a `bash` rule fits a command.
import { matchesWildcard } from "../core/wildcard.ts";

/** The long options of `rm` and git that are the same as a letter. */
const LETTERS: Record<string, Record<string, string>> = {
  rm: { "--recursive": "-r", "-R": "-r", "--force": "-f" },
  git: { "--force": "-f", "--delete": "-d" },
};

/** Longer ones are words, as `find` and `java` have them. */
const BUNDLED_IN_RULE = /^-[a-zA-Z]{2,3}$/;
const BUNDLED_IN_COMMAND = /^-[a-zA-Z]{2,4}$/;

/** `git status *` also fits `git status` alone. */
export function matchesCommand(pattern: string, text: string): boolean {
  const spaced = pattern.replaceAll(/\s+/g, " ");
  return matchesWildcard(spaced, text) || matchesWildcard(spaced.replace(/ \*$/, ""), text);
}

/** For what is refused: the options may stand anywhere, in any order, apart or bundled. */
export function matchesReordered(pattern: string, words: string[]): boolean {
  const isOpen = pattern.endsWith("*");
  const wanted = partsOf(pattern.split(/\s+/));
  const given = partsOf(words);
  const spellings = (option: string, bundled: RegExp) => lettersOf(option, bundled, words[0] ?? "");
  const present = given.options.flatMap((option) => spellings(option, BUNDLED_IN_COMMAND));
  const needed = (option: string) => spellings(option.replace(/\*$/, ""), BUNDLED_IN_RULE);
  const isGiven = (option: string) =>
    given.options.some(
      (other) => matchesWildcard(option, other) || (words[0] === "git" && abbreviates(other, option)),
    ) || needed(option).every((letter) => present.includes(letter));
  const hasNoOthers = () => present.every((letter) => wanted.options.flatMap(needed).includes(letter));
  const rest = wanted.operands.join(" ");
  return (
    matchesCommand(isOpen && !rest.endsWith("*") ? `${rest} *` : rest, given.operands.join(" ")) &&
    wanted.options.every(isGiven) &&
    (isOpen || hasNoOthers())
  );
}

function partsOf(words: string[]): { options: string[]; operands: string[] } {
  const end = words.includes("--") ? words.indexOf("--") : words.length;
  const isOption = (word: string, index: number) => index <= end && /^-./s.test(word);
  return { options: words.filter(isOption), operands: words.filter((word, index) => !isOption(word, index)) };
}

function lettersOf(option: string, bundled: RegExp, program: string): string[] {
  const apart = bundled.test(option)
    ? option
        .slice(1)
        .split("")
        .map((letter) => `-${letter}`)
    : [option];
  return apart.map((single) => LETTERS[program]?.[single] ?? single);
}

/** Git takes `--har` for `--hard`. `--force` is an option in its own right, not `--force-with-lease` cut short. */
function abbreviates(given: string, option: string): boolean {
  return /^--\w{2,}$/.test(given) && option.startsWith(given) && /^\w+\*?$/.test(option.slice(given.length));
}
