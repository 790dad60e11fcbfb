import { plural } from "../../core/text.ts";

/** One passing test, as Jest and its like, Bun, Cargo and unittest, pytest, Go, TAP and CTest print it. */
const PASSING = [
  /^\s*(?:[✓✔√]|\(pass\)|PASS) /,
  /^test\S* .* \.\.\. ok$/,
  /^\S+::\S.* PASSED\s*(?:\[ *\d+%\])?$/,
  /^\s*(?:--- PASS: |=== (?:RUN|PAUSE|CONT) )/,
  /^\s*ok \d+\b/,
  /^\s*\d+\/\d+ Test +#\d+: .* Passed /,
];

/** A position, then a warning or a rule's code. The group is the message, which is the same at each place. */
const LINT = /^\s*(?:\S+:)?\d+:\d+:? +((?:warning|note|info)\b.*|[A-Z]{1,4}\d{3,4}\b.*)$/;

const SHORTEST_RUN = 5;
const LINT_EXAMPLES = 3;
/** Longer lines are data rather than reports, and are not worth matching. */
const LONGEST_REPORT = 500;

/** Shortens what a model gains nothing from reading again and again. Each omission is counted in its place. */
export function condense(text: string): string {
  const lines = foldRuns(text.split("\n"), passingKey, (run) => [
    `[${plural(run.length, "line")} of passing tests]`,
  ]);
  const unrepeated = foldRuns(lines, repeatKey, ([first = "", ...rest]) => [
    first,
    `[repeated ${rest.length} more times]`,
  ]);
  return foldLint(unrepeated).join("\n");
}

function passingKey(line: string): string | undefined {
  return line.length <= LONGEST_REPORT && PASSING.some((pattern) => pattern.test(line))
    ? "passing"
    : undefined;
}

function repeatKey(line: string): string | undefined {
  return line === "" ? undefined : line;
}

/** Replaces each long run of lines that share a key, if that makes it shorter. */
function foldRuns(
  lines: string[],
  keyOf: (line: string) => string | undefined,
  fold: (run: string[]) => string[],
): string[] {
  const keys = lines.map(keyOf);
  const folded: string[] = [];
  for (let start = 0, end = 1; start < lines.length; start = end, end += 1) {
    while (keys[start] !== undefined && keys[end] === keys[start]) {
      end += 1;
    }
    const run = lines.slice(start, end);
    const short = run.length >= SHORTEST_RUN ? fold(run) : run;
    folded.push(...(short !== run && short.join("\n").length < run.join("\n").length ? short : run));
  }
  return folded;
}

function foldLint(lines: string[]): string[] {
  const messages = lines.map((line) => (line.length <= LONGEST_REPORT ? LINT.exec(line)?.[1] : undefined));
  const totals = new Map<string | undefined, number>();
  for (const message of messages) {
    totals.set(message, (totals.get(message) ?? 0) + 1);
  }
  const shown = new Map<string, number>();
  return lines.flatMap((line, index) => {
    const message = messages[index];
    const total = totals.get(message) ?? 0;
    if (message === undefined || total < SHORTEST_RUN) {
      return [line];
    }
    const count = (shown.get(message) ?? 0) + 1;
    shown.set(message, count);
    if (count === LINT_EXAMPLES) {
      return [line, `[the same message in ${total - count} more places]`];
    }
    return count < LINT_EXAMPLES ? [line] : [];
  });
}
