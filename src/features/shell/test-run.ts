// What matters in the output of a test run. It goes by what runners have in common, not by their names.
import { estimateTokens, plural } from "../../core/text.ts";
import type { FailedTests } from "../../core/tool.ts";

export const LEFT_OUT = "[… output left out; see output_file …]";
const ALSO_LEFT_OUT = "[…]";

/** One passing test, in words that nothing else prints: Bun, Cargo and unittest, pytest, Go, TAP and CTest. */
const PASSED = [
  /^\s*\(pass\) /,
  /^test\S* .* \.\.\. ok$/,
  /^\S+::\S.* PASSED\s*(?:\[ *\d+%\])?$/,
  /^\s*--- PASS: /,
  /^\s*ok \d+(?:\s|$)/,
  /^\s*\d+\/\d+ Test +#\d+: .* Passed /,
];
/** Mocha, Jest and Vitest print this for a passing test, and any other program for a step that it has done. */
const TICKED = /^\s*(?:[✓✔√]|PASS) /;
/** Go prints this before it knows the outcome. */
const STARTED = /^=== (?:RUN|PAUSE|CONT) /;
const NOT_RUN = /#\s*(?:SKIP|TODO)/i;
const FOLDED = /^\[\d+ lines of passing tests\]$/;
/** The runners that print this may give no count of their own. */
const FAILED = /^\s*(?:--- FAIL: |not ok \d+\b(?!.*#\s*TODO))/gm;

/** A count of tests, with the number before its word or after it. */
const COUNT =
  /(?<![\w.])(\d+) (?:tests? )?(pass(?:ed|ing)?|fail(?:ed|ing|ures?)?)\b|^[#ℹ] (pass|fail|suites) +(\d+)$|^Ran \d+ tests?\b|\bfailures[=:] ?\d+/gi;
const FAILURE = /\bfail(?:ed|ures?|ing)?\b|\bnot ok\b|\bpanick?(?:ed)?\b|(?:error|exception)\b|[✕×✖✗●]/i;
const POSITION = /\.[a-z]{1,5}:\d+|", line \d+|\.\w+ line \d+/;
const LIBRARY_FRAME = /^\s*(?:at|❯|File) .*(?:node_modules|node:|site-packages|\/rustc\/)/;
/** What was wanted and what came: in words, as pytest's `E` lines, or as a diff. */
const REASON = /\b(?:expected|actual|received|got|want|left|right)\b|^E +\S|^\s*[-+] +\S/i;
/** How pytest and Mocha name a failed test, with no word for a failure. */
const TITLE = /^_+ .* _+$|^\s*\d+\) /;
/** A banner above all the failures, or our own mark of a gap. */
const SAYS_NOTHING = /^\W*fail(?:ures|ed tests \d+)\W*$|^\[…/i;
/** TAP puts a long value on the line after its name. */
const VALUE_FOLLOWS = /: [|>]-?$/;

const SHORTEST_RUN = 5;
/** Longer lines are data rather than reports, and are not worth matching. */
export const LONGEST_REPORT = 500;
/** In lines: how far the word for a failure may be from its position in the source, and what leads up to both. */
const REACH = 30;
const LEAD = 3;
const COUNTS_AT_EACH_END = 4;
const FIRST_FAILURE_LINES = 6;
const OPENING_SHARE = 0.08;
const ENDING_SHARE = 0.1;

/** A quick look before any work on each line, since a flood of other output should cost next to nothing. */
export function mayBeTestRun(text: string): boolean {
  return /pass|fail|\bok\b|[✓✔√]|^Ran \d/im.test(text);
}

/** Puts a count in place of each long run of passing tests. */
export function foldPassing(lines: string[]): string[] {
  const ticks = lines.filter((line) => TICKED.test(line)).length;
  // Ticks are tests only if the run's own count accounts for all of them.
  const ticksAreTests = ticks >= SHORTEST_RUN && ticks <= countPassed(lines);
  const passes = lines.map((line) => isPassed(line) || (ticksAreTests && isTicked(line)));
  for (let index = lines.length - 2; index >= 0; index--) {
    passes[index] ||= passes[index + 1] === true && STARTED.test(lines[index] ?? "");
  }
  const folded: string[] = [];
  let run = 0;
  for (const [index, line] of lines.entries()) {
    run = passes[index] ? run + 1 : 0;
    if (run >= SHORTEST_RUN) {
      folded.length -= run === SHORTEST_RUN ? SHORTEST_RUN - 1 : 1;
    }
    folded.push(run >= SHORTEST_RUN ? `[${run} lines of passing tests]` : line);
  }
  return folded;
}

function isPassed(line: string): boolean {
  return line.length <= LONGEST_REPORT && PASSED.some((pattern) => pattern.test(line)) && !NOT_RUN.test(line);
}

function isTicked(line: string): boolean {
  return TICKED.test(line) && !NOT_RUN.test(line);
}

function showsPass(line: string): boolean {
  return FOLDED.test(line) || isPassed(line) || isTicked(line);
}

function countsIn(line: string): RegExpExecArray[] {
  const isName = line.length > LONGEST_REPORT || TICKED.test(line) || isPassed(line);
  return isName || line.search(COUNT) === -1 ? [] : [...line.matchAll(COUNT)];
}

/** Some runners tick each suite too. */
function countPassed(lines: string[]): number {
  return lines
    .flatMap(countsIn)
    .filter(([, , after, before]) => /^(?:pass|suites)/i.test(after ?? before ?? ""))
    .reduce((sum, [, first, , , last]) => sum + Number(first ?? last), 0);
}

/**
 * What matters most in a test run, within `tokens`: the counts, the first failures that come with a reason,
 * and both ends. Undefined if the text does not look like a test run.
 */
export function digestTestRun(text: string, tokens: number): string | undefined {
  if (!mayBeTestRun(text)) {
    return undefined;
  }
  const lines = text.split("\n");
  const passes = lines.map(showsPass);
  const counts = indexesOf(lines, (line) => countsIn(line).length > 0);
  // A text with a part missing would give too low a count.
  const failed = counts.length > 0 || text.includes(LEFT_OUT) ? 0 : (text.match(FAILED)?.length ?? 0);
  if (counts.length === 0 && failed === 0 && !passes.includes(true)) {
    return undefined;
  }
  const ownCount = failed > 0 ? `\n[${plural(failed, "test")} failed]` : "";
  const choice = new Choice(lines, tokens - estimateTokens(LEFT_OUT + ownCount));
  const isOwn = (index: number) => !LIBRARY_FRAME.test(lines[index] ?? "");
  const forward = (start = 0) => range(start, lines.length).filter(isOwn);
  const backward = () =>
    range(0, lines.length)
      .map((index) => lines.length - 1 - index)
      .filter(isOwn);
  choice.take([counts.slice(-COUNTS_AT_EACH_END).reverse(), counts.slice(0, COUNTS_AT_EACH_END)]);
  choice.take([backward().filter((index) => !passes[index])], tokens * ENDING_SHARE);
  choice.take([forward()], tokens * OPENING_SHARE);
  const failures = findFailures(lines, passes, new Set(counts));
  if (failures.length > 0) {
    // A passing test may log an error. Runners that list their failures do so after the last pass, or the count.
    const lists = [passes.lastIndexOf(true), counts.at(-1) ?? -1].filter((start) => start >= 0);
    choice.take([failures.values().filter(isOwn), ...lists.map((start) => forward(start))]);
  }
  choice.take([forward(), backward()]);
  return choice.render() + ownCount;
}

/** A few lines for the screen, since a run's last ones may be passes or a stack. Undefined unless a test failed. */
export function findFailedTests(text: string): FailedTests | undefined {
  const lines = text.split("\n").map((line) => line.slice(0, LONGEST_REPORT));
  if (text.search(FAILED) === -1 && !lines.some(countsFailure)) {
    return undefined;
  }
  const counts = indexesOf(lines, (line) => countsIn(line).length > 0);
  const passes = lines.map(showsPass);
  const [start = lines.length] = findFailures(lines, passes, new Set(counts));
  const nextPass = passes.indexOf(true, start);
  const end = Math.min(start + 2 * REACH, nextPass === -1 ? lines.length : nextPass);
  const telling = range(start, end).filter((index) => !counts.includes(index) && tellsWhy(lines, index));
  const linesAt = (indexes: Iterable<number>) => Array.from(indexes, (index) => lines[index] ?? "");
  const opening = linesAt(telling.take(FIRST_FAILURE_LINES));
  const second = opening.findIndex((line, index) => index > 0 && TITLE.test(line));
  const first = second === -1 ? opening : opening.slice(0, second);
  return first.length === 0 ? undefined : { first, counts: linesAt(counts.slice(-COUNTS_AT_EACH_END)) };
}

function countsFailure(line: string): boolean {
  return countsIn(line).some(([count]) => /fail/i.test(count) && /[1-9]/.test(count));
}

function tellsWhy(lines: string[], index: number): boolean {
  const matches = (patterns: RegExp[]) => patterns.some((pattern) => pattern.test(lines[index] ?? ""));
  const isTelling = matches([FAILURE, TITLE, POSITION, REASON]) || VALUE_FOLLOWS.test(lines[index - 1] ?? "");
  return isTelling && !matches([LIBRARY_FRAME, SAYS_NOTHING]);
}

/** The lines around each word for a failure, short of any pass. A bare name tells little, so those near a position go first. */
function findFailures(lines: string[], passes: boolean[], counts: Set<number>): number[] {
  const matches = (pattern: RegExp) => lines.map((line) => pattern.test(line.slice(0, LONGEST_REPORT)));
  const [words, positions] = [matches(FAILURE), matches(POSITION)];
  const explained: number[] = [];
  const named: number[] = [];
  let [start, end] = [0, 0];
  for (const word of indexesOf(words, Boolean).filter((index) => !passes[index] && !counts.has(index))) {
    if (word >= end) {
      const nextPass = passes.indexOf(true, word);
      [start, end] = [passes.lastIndexOf(true, word) + 1, nextPass === -1 ? lines.length : nextPass];
    }
    const stop = Math.min(end, word + REACH);
    const position = range(Math.max(start, word - REACH), stop).find((index) => positions[index]);
    if (position === undefined) {
      named.push(word);
    } else {
      const from = Math.max(start, Math.min(word, position) - LEAD, (explained.at(-1) ?? -1) + 1);
      explained.push(...range(from, stop));
    }
  }
  return [...explained, ...named];
}

function* range(start: number, end: number): Generator<number> {
  for (let index = start; index < end; index++) {
    yield index;
  }
}

function indexesOf<Item>(items: Item[], matches: (item: Item) => boolean): number[] {
  return items.map((item, index) => (matches(item) ? index : -1)).filter((index) => index >= 0);
}

/** Some of a text's lines, within a number of tokens. */
class Choice {
  readonly #lines: string[];
  readonly #chosen = new Set<number>();
  #room: number;

  constructor(lines: string[], tokens: number) {
    this.#lines = lines;
    this.#room = tokens - estimateTokens(`${ALSO_LEFT_OUT}\n`);
  }

  /** Takes a new line from each source in turn, within `tokens`. A source ends at the first line that does not fit. */
  take(sources: Iterable<number>[], tokens = Infinity): void {
    const floor = Math.max(0, this.#room - tokens);
    let open = sources.map((source) => Iterator.from(source).filter((index) => !this.#chosen.has(index)));
    while (open.length > 0) {
      open = open.filter((source) => this.#add(source.next().value, floor));
    }
  }

  render(): string {
    const parts = this.#lines.flatMap((line, index) => {
      const opensGap = index === 0 || this.#chosen.has(index - 1);
      return this.#chosen.has(index) ? [line] : opensGap ? [ALSO_LEFT_OUT] : [];
    });
    const first = parts.indexOf(ALSO_LEFT_OUT);
    return (first === -1 ? parts : parts.with(first, LEFT_OUT)).join("\n");
  }

  #add(index: number | undefined, floor: number): boolean {
    if (index === undefined) {
      return false;
    }
    const opensGap = !this.#chosen.has(index - 1) && !this.#chosen.has(index + 1);
    const cost = estimateTokens(`${this.#lines[index]}\n${opensGap ? `${ALSO_LEFT_OUT}\n` : ""}`);
    if (this.#room - cost < floor) {
      return false;
    }
    this.#room -= cost;
    this.#chosen.add(index);
    return true;
  }
}
