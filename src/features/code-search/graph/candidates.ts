import { dirname, parse } from "node:path";
import { Failure } from "../../../core/failure.ts";
import { plural } from "../../../core/text.ts";
import type { ToolContext } from "../../../core/tool.ts";
import { shownPath } from "../../../platform/files/change.ts";
import { SOURCE_EXTENSIONS, grammarOf } from "../../../platform/syntax/grammar.ts";
import { readSource } from "../../../platform/syntax/parser.ts";
import { type Root, TIMED_OUT, printableName, ripgrep } from "../../files/search/ripgrep.ts";
import { type SymbolName, looksDefined } from "./resolve.ts";
import { type Entry, type SourceFile, parseFile } from "./source-file.ts";

const MOST_CANDIDATES = 3000;
const MOST_PARSED_FILES = 300;
const MOST_PARSED_CHARACTERS = 8_000_000;
const MOST_SUPPLIERS = 4;
/** The file has the qualifiers, and seems to define the name. */
const BEST_SCORE = 3;
const TIME_LIMIT_MS = 15_000;
/** A file whose lines are longer than this on average is minified. */
const LONGEST_MEAN_LINE = 500;

/** Finds and parses the files of one query, within its limits, and keeps account of what it left out. */
export class Candidates {
  readonly #home: string;
  readonly #context: ToolContext;
  readonly #deadline = performance.now() + TIME_LIMIT_MS;
  readonly #parsed = new Map<string, SourceFile>();
  readonly #skipped = new Set<string>();
  readonly #unread = new Set<string>();
  #characters = 0;
  #timedOut = false;

  constructor(home: string, context: ToolContext) {
    this.#home = home;
    this.#context = context;
  }

  async file(path: string): Promise<SourceFile | undefined> {
    return (await this.#parseAll([path]))[0];
  }

  /** The `!` of `save!` is part of a Ruby method's name, but not of a Rust macro's. */
  async spelling(root: Root, symbol: SymbolName): Promise<SymbolName> {
    const paths = /\w!$/.test(symbol.name) ? await this.#candidates(root, [symbol.name.slice(0, -1)]) : [];
    const grammars = new Set(paths.map((path) => grammarOf(path)));
    return grammars.has("rust") && !grammars.has("ruby")
      ? { ...symbol, name: symbol.name.slice(0, -1) }
      : symbol;
  }

  /** The files under `root` that spell the name. The likeliest to matter are parsed first, in case a limit is hit. */
  async mentioning(root: Root, symbol: SymbolName): Promise<SourceFile[]> {
    return this.#parseAll((await this.#rank(root, symbol)).map(({ path }) => path));
  }

  /** Like `mentioning`, but content with the files that seem to define it, if one of them does. */
  async defining(root: Root, symbol: SymbolName, isWanted: (entry: Entry) => boolean): Promise<SourceFile[]> {
    const ranked = await this.#rank(root, symbol);
    const best = ranked.filter(({ score }) => score === BEST_SCORE);
    const files = await this.#parseAll(best.map(({ path }) => path));
    return files.some(({ entries }) => entries.some(isWanted))
      ? files
      : this.#parseAll(ranked.map(({ path }) => path));
  }

  /** For each of `names`, the few files nearest to `user` that seem to define it. */
  async supplying(root: Root, names: string[], user: { path: string; text: string }): Promise<SourceFile[]> {
    const paths = names.length === 0 ? [] : await this.#candidates(root, names);
    const nearness = new Map(
      paths.map((path) => [
        path,
        2 * Number(user.text.includes(parse(path).name)) + Number(dirname(path) === dirname(user.path)),
      ]),
    );
    paths.sort((left, right) => (nearness.get(right) ?? 0) - (nearness.get(left) ?? 0));
    const counts = new Map(names.map((name) => [name, 0]));
    const chosen: string[] = [];
    for await (const { path, text } of this.#texts(paths)) {
      const defined = [...counts].filter(
        ([name, count]) => count < MOST_SUPPLIERS && looksDefined(text, name),
      );
      defined.forEach(([name, count]) => counts.set(name, count + 1));
      chosen.push(...(defined.length > 0 ? [path] : []));
    }
    return this.#parseAll(chosen);
  }

  /** A line for each way in which the answer may be incomplete. */
  limits(): string[] {
    const [first = ""] = this.#skipped;
    const example = printableName(shownPath(this.#context.cwd, first));
    const skipped = `[Skipped ${plural(this.#skipped.size, "file")} too large, minified or unreadable, such as ${example}]`;
    const unread = `[Stopped after ${plural(this.#parsed.size, "file")}, with ${this.#unread.size} more to read. Narrow path]`;
    return [
      ...(this.#skipped.size > 0 ? [skipped] : []),
      ...(this.#unread.size > 0 ? [unread] : []),
      ...(this.#timedOut ? [TIMED_OUT] : []),
    ];
  }

  async #candidates(root: Root, names: string[]): Promise<string[]> {
    // A file that the call names has been through the gate itself.
    if (!root.isFolder) {
      return [root.path];
    }
    const { mayRead, signal } = this.#context;
    const paths: string[] = [];
    const flags = [
      "--files-with-matches",
      "--fixed-strings",
      "--word-regexp",
      // A type, unlike a glob, does not override `.gitignore`.
      `--type-add=source:*{${SOURCE_EXTENSIONS.join(",")}}`,
      "--type=source",
      ...names.map((name) => `--regexp=${name}`),
    ];
    const take = ([, path = ""]: RegExpExecArray) => {
      // A protected file is not even counted, since that would confirm a guess at its content.
      paths.push(...(mayRead(path) ? [path] : []));
      return true;
    };
    const end = await ripgrep({ home: this.#home, root, flags, take, signal });
    this.#timedOut ||= end.timedOut;
    paths.sort();
    paths.splice(MOST_CANDIDATES).forEach((path) => this.#unread.add(path));
    return paths;
  }

  async #rank(root: Root, { name, qualifiers }: SymbolName): Promise<{ path: string; score: number }[]> {
    const ranked = [];
    for await (const { path, text } of this.#texts(await this.#candidates(root, [name]))) {
      const isQualified = qualifiers.every((part) => text.includes(part) || path.includes(part));
      ranked.push({ path, score: 2 * Number(isQualified) + Number(looksDefined(text, name)) });
    }
    return ranked.sort((left, right) => right.score - left.score);
  }

  async *#texts(paths: string[]): AsyncGenerator<{ path: string; text: string }> {
    for (const path of paths) {
      const text = (await this.#hasTime(path)) ? await this.#read(path) : undefined;
      if (text !== undefined) {
        yield { path, text };
      }
    }
  }

  async #read(path: string): Promise<string | undefined> {
    const text = await readSource(path);
    if (text === undefined || isMinified(text)) {
      this.#skipped.add(path);
      return undefined;
    }
    return text;
  }

  async #parseAll(paths: string[]): Promise<SourceFile[]> {
    for (const path of paths.filter((each) => !this.#parsed.has(each))) {
      if (this.#parsed.size >= MOST_PARSED_FILES || this.#characters >= MOST_PARSED_CHARACTERS) {
        this.#unread.add(path);
      } else if (await this.#hasTime(path)) {
        await this.#parse(path);
      }
    }
    return paths.flatMap((path) => this.#parsed.get(path) ?? []);
  }

  async #parse(path: string): Promise<void> {
    const text = await this.#read(path);
    const file = text === undefined ? undefined : await parseFile(this.#home, path, text);
    if (file === undefined) {
      this.#skipped.add(path);
      return;
    }
    this.#parsed.set(path, file);
    this.#characters += file.text.length;
  }

  /** Parsing blocks, so this also lets a key press through between files. */
  async #hasTime(path: string): Promise<boolean> {
    await new Promise(setImmediate);
    if (this.#context.signal.aborted) {
      throw new Failure("the user interrupted the query.");
    }
    const isLate = performance.now() > this.#deadline;
    if (isLate) {
      this.#unread.add(path);
    }
    return !isLate;
  }
}

function isMinified(text: string): boolean {
  return text.length > 10 * LONGEST_MEAN_LINE && text.length / text.split("\n").length > LONGEST_MEAN_LINE;
}
