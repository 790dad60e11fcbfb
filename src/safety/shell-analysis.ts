import { type Word, splitCommands } from "./shell-line.ts";

/** One way to read a command. `certain` is its opening, when the shell works out the rest as it runs. */
export interface Reading {
  text: string;
  certain?: string;
  /** Its words, where it starts with a program's bare name. */
  words?: string[];
}

interface Program {
  /** Without its folder. */
  name: string;
  args: Word[];
}

interface CommandAnalysis {
  /** What an allow rule must cover: each command as written. Undefined when no rule can. */
  written: string[] | undefined;
  /** What deny and ask rules are tried on: also what a wrapper runs, and each program by its bare name. */
  readings: Reading[];
  /** Every program that would start, in order, also through a wrapper. */
  programs: Program[];
}

const KEYWORDS = new Set("! { } if then elif else fi while until do done".split(" "));
const WRAPPERS = new Set(
  "builtin busybox caffeinate command coproc doas env exec ionice nice nohup npx setsid stdbuf sudo time timeout watch xargs".split(
    " ",
  ),
);
const SHELLS = new Set(["sh", "bash", "dash", "ksh", "zsh"]);
const ASSIGNMENT = /^[A-Za-z_]\w*\+?=/;
const GIT_OPTIONS_WITH_VALUE = new Set(["-C", "-c", "--git-dir", "--work-tree", "--namespace"]);
const UNKNOWN: Reading = { text: "", certain: "" };

/** Each wrapper may be read in several ways, so the work on one line is bounded. */
const MOST_READINGS = 2000;

export function analyseCommand(line: string): CommandAnalysis {
  const readings: Reading[] = [{ text: line.trim() }];
  const reader = new Reader(readings);
  return { written: reader.line(line), readings, programs: reader.programs };
}

class Reader {
  readonly programs: Program[] = [];
  readonly #readings: Reading[];
  #budget = MOST_READINGS;

  constructor(readings: Reading[]) {
    this.#readings = readings;
  }

  line(line: string): string[] | undefined {
    const commands = splitCommands(line);
    if (commands === undefined) {
      const pieces = line
        .split(/[\n;&|()`]+/)
        .map((piece) => ({ text: piece.trim().replaceAll(/\s+/g, " ") }));
      this.#readings.push(UNKNOWN, ...pieces.slice(0, MOST_READINGS));
      for (const { text } of pieces.slice(0, MOST_READINGS)) {
        const words = withoutKeywords(
          text.split(" ").map((word) => ({ text: word.replaceAll(/["']/g, "") })),
        );
        this.programs.push({ name: words[0]?.text ?? "", args: words.slice(1) });
      }
      return undefined;
    }
    const written = commands.map(({ words }) => withoutKeywords(words)).filter((words) => words.length > 0);
    for (const words of written) {
      this.#command(words);
    }
    return commands.some(({ writesFile }) => writesFile) ? undefined : written.map(spell);
  }

  #command(written: Word[]): void {
    this.#budget -= 1;
    if (this.#budget < 0) {
      this.#readings.push(UNKNOWN);
      return;
    }
    const start = written.findIndex(({ text }) => !ASSIGNMENT.test(text));
    const [program, ...rest] = start < 0 ? [] : written.slice(start);
    this.#readings.push({ text: spell(written) });
    if (program === undefined) {
      return;
    }
    const name = program.text.replace(/^.*\//s, "");
    // `$HOME/bin/tool` has a certain name, and `$tool` has none.
    const isComputed = program.certain !== undefined && /[$`*?[{]/.test(name);
    const bare: Word = { text: name, certain: isComputed ? 0 : undefined };
    this.#readings.push({ text: spell([program, ...rest]) }, read([bare, ...rest]));
    this.programs.push({ name, args: rest });
    this.#inner(name, rest);
  }

  /** Adds what the program `name` would itself run. */
  #inner(name: string, rest: Word[]): void {
    if (name === "git") {
      this.#readings.push(read([{ text: name }, ...withoutGitOptions(rest)]));
    } else if (name === "eval" || name === "trap") {
      this.line(spell(rest));
    } else if (SHELLS.has(name)) {
      this.#shell(rest);
    } else if (name === "find") {
      this.#each(
        rest,
        [...rest.keys()].filter((index) => /^-(exec|ok)(dir)?$/.test(rest[index - 1]?.text ?? "")),
      );
    } else if (WRAPPERS.has(name)) {
      this.#each(rest, wrappedStarts(rest));
    }
  }

  #each(words: Word[], starts: number[]): void {
    for (const start of starts) {
      if (this.#budget >= 0) {
        this.#command(words.slice(start));
      }
      // `watch` and `env -S` take a whole line as one word.
      if (this.#budget >= 0 && words[start]?.text.includes(" ")) {
        this.line(words[start].text);
      }
    }
  }

  #shell(rest: Word[]): void {
    const flag = rest.findIndex(({ text }) => /^-[a-z]*c[a-z]*$/.test(text));
    const operands = rest.slice(flag + 1).filter(({ text }) => !text.startsWith("-"));
    if (operands.length === 0) {
      // It takes its commands from a pipe or a here-document.
      this.#readings.push(UNKNOWN);
    }
    for (const { text } of flag < 0 ? [] : operands) {
      this.line(text);
    }
  }
}

function spell(words: Word[]): string {
  return words.map(({ text }) => text).join(" ");
}

function read(words: Word[]): Reading {
  const index = words.findIndex(({ certain }) => certain !== undefined);
  const word = words[index];
  const text = spell(words);
  const texts = words.map((each) => each.text);
  return word
    ? {
        text,
        words: texts,
        certain: spell([...words.slice(0, index), { text: word.text.slice(0, word.certain) }]),
      }
    : { text, words: texts };
}

function withoutKeywords(words: Word[]): Word[] {
  const start = words.findIndex(({ text }) => !KEYWORDS.has(text));
  const rest = start < 0 ? [] : words.slice(start);
  const opening = rest[0]?.text;
  if (opening === "for" || opening === "function") {
    // The body may follow without a separator, as in `function f { x; }`.
    return rest[2]?.text === "in" ? [] : withoutKeywords(rest.slice(2));
  }
  return rest;
}

/** Where the wrapped command may start. A word after an option may be that option's value, or the command. */
function wrappedStarts(words: Word[]): number[] {
  const starts: number[] = [];
  for (const [index, { text }] of words.entries()) {
    if (!/^(-|[\d.]+[smhd]?$)/.test(text) && !ASSIGNMENT.test(text) && !KEYWORDS.has(text)) {
      starts.push(index);
      if (!words[index - 1]?.text.startsWith("-")) {
        break;
      }
    }
  }
  return starts;
}

export function withoutGitOptions(words: Word[]): Word[] {
  let start = 0;
  for (let word = words[0]; word?.text.startsWith("-"); word = words[start]) {
    start += GIT_OPTIONS_WITH_VALUE.has(word.text) ? 2 : 1;
  }
  return words.slice(start);
}
