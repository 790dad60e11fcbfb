import { plural } from "../../../core/text.ts";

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
/** In characters: about the length of the line that stands in for the repeats. */
const WORTH_FOLDING = 30;
const LINT_EXAMPLES = 3;
/** Longer lines are data rather than reports, and are not worth matching. */
const LONGEST_REPORT = 500;

/** Shortens what a model gains nothing from reading again and again. Each omission is counted in its place. */
export function condense(text: string): string {
  return foldLint(foldPassing(foldRepeats(text).split("\n"))).join("\n");
}

/** Works on the text in place, since a flood of one short line would make a huge list. */
function foldRepeats(text: string): string {
  let folded = "";
  let copied = 0;
  for (
    let start = 0, end = text.indexOf("\n") + 1;
    end > 0;
    start = end, end = text.indexOf("\n", start) + 1
  ) {
    const line = text.slice(start, end);
    let repeats = 0;
    while (text.startsWith(line, end)) {
      end += line.length;
      repeats += 1;
    }
    if (repeats + 1 >= SHORTEST_RUN && repeats * line.length > WORTH_FOLDING) {
      folded += `${text.slice(copied, start)}${line}[repeated ${plural(repeats, "more time")}]\n`;
      copied = end;
    }
  }
  return folded + text.slice(copied);
}

function foldPassing(lines: string[]): string[] {
  const folded: string[] = [];
  let run = 0;
  for (const line of lines) {
    run = line.length <= LONGEST_REPORT && PASSING.some((pattern) => pattern.test(line)) ? run + 1 : 0;
    if (run >= SHORTEST_RUN) {
      folded.length -= run === SHORTEST_RUN ? SHORTEST_RUN - 1 : 1;
    }
    folded.push(run >= SHORTEST_RUN ? `[${run} lines of passing tests]` : line);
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
