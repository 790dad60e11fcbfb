import { estimateTokens, headWithin, plural, tailWithin } from "../../core/text.ts";
import { fromLineStart, splitEnds } from "../../core/truncate.ts";
import { LEFT_OUT, LONGEST_REPORT, digestTestRun, foldPassing, mayBeTestRun } from "./test-run.ts";

/** Enough that, with passing tests condensed, a failure in the middle of a long run is still there. */
const KEPT_CHARACTERS = 131_072;
const LONGEST_LINE = 1000;
/** What is kept of a test run's middle, when that is too long to keep whole. */
const RESCUED_TOKENS = 8000;

/** A position, then a warning or a rule's code. The group is the message, which is the same at each place. */
const LINT = /^\s*(?:\S+:)?\d+:\d+:? +((?:warning|note|info)\b.*|[A-Z]{1,4}\d{3,4}\b.*)$/;

const SHORTEST_RUN = 5;
/** In characters: about the length of the line that stands in for the repeats. */
const WORTH_FOLDING = 30;
const LINT_EXAMPLES = 3;

/** The start and the end of a text of any length, in bounded memory. */
export class Excerpt {
  #head = "";
  #tail = "";
  /** What stands for the text between the two. */
  #gap = "";

  get empty(): boolean {
    return this.#head === "";
  }

  add(text: string): void {
    if (this.#head.length < KEPT_CHARACTERS) {
      this.#head += text;
      return;
    }
    this.#tail += text;
    if (this.#tail.length > 2 * KEPT_CHARACTERS) {
      const tail = lastCharacters(this.#tail, KEPT_CHARACTERS);
      this.#rescue(this.#tail.slice(0, -tail.length));
      this.#tail = tail;
    }
  }

  /** The text and then `pending`, within `tokens`. If it must be cut, `headShare` of the room goes to its start. */
  render(pending: string, tokens: number, headShare: number): string {
    const gap = this.#gap && `${this.#head.endsWith("\n") ? "" : "\n"}${this.#gap}`;
    const text = condense(this.#head + gap + this.#tail + pending);
    if (estimateTokens(text) <= tokens) {
      return text;
    }
    const clipped = text.replaceAll(/[^\n]+/g, clipMiddle);
    return estimateTokens(clipped) <= tokens
      ? clipped
      : (digestTestRun(clipped, tokens) ?? cutMiddle(clipped, tokens, headShare));
  }

  #rescue(dropped: string): void {
    const text = (this.#gap || `${LEFT_OUT}\n`) + dropped;
    const rescued = digestTestRun(text, RESCUED_TOKENS);
    this.#gap = rescued === undefined ? this.#gap || `${LEFT_OUT}\n` : `${rescued}\n${LEFT_OUT}\n`;
  }
}

/** The ending of `text`, from the start of a line if one is near, and never from within a character. */
export function lastCharacters(text: string, count: number): string {
  return text.length <= count ? text : fromLineStart(text.slice(-count).replace(/^[\udc00-\udfff]/, ""));
}

function clipMiddle(line: string): string {
  if (line.length <= LONGEST_LINE) {
    return line;
  }
  const start = headWithin(line, 200);
  const end = tailWithin(line, 60);
  return `${start}[… ${plural(line.length - start.length - end.length, "character")} …]${end}`;
}

function cutMiddle(text: string, tokens: number, headShare: number): string {
  const room = tokens - estimateTokens(LEFT_OUT) - 1;
  const { head, tail } = splitEnds(text, room, { headShare, wholeLines: true });
  return [head.replace(/\n$/, ""), LEFT_OUT, tail].filter(Boolean).join("\n");
}

/** Shortens what a model gains nothing from reading again and again. Each omission is counted in its place. */
export function condense(text: string): string {
  const folded = foldRepeats(text);
  const mayFold = mayBeTestRun(folded) || /\d:\d/.test(folded);
  return mayFold ? foldLint(foldPassing(folded.split("\n"))).join("\n") : folded;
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

function foldLint(lines: string[]): string[] {
  const messages = lines.map((line) => (line.length <= LONGEST_REPORT ? LINT.exec(line)?.[1] : undefined));
  const alike = Map.groupBy(messages, (message) => message);
  const shown = new Map<string, number>();
  return lines.flatMap((line, index) => {
    const message = messages[index];
    const total = alike.get(message)?.length ?? 0;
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
