import { estimateTokens, headWithin, plural, tailWithin } from "../../../core/text.ts";
import { condense } from "./condense.ts";

/** Enough that, with passing tests condensed, a failure in the middle of a long run is still there. */
const KEPT_CHARACTERS = 131_072;
const LONGEST_LINE = 1000;
const MARKER = "[… output left out; see output_file …]";

/** The start and the end of a text of any length, in bounded memory. */
export class Excerpt {
  #head = "";
  #tail = "";
  #hasGap = false;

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
      this.#tail = lastCharacters(this.#tail, KEPT_CHARACTERS);
      this.#hasGap = true;
    }
  }

  /** The text and then `pending`, within `tokens`. If it must be cut, `headShare` of the room goes to its start. */
  render(pending: string, tokens: number, headShare: number): string {
    const gap = this.#hasGap ? `${this.#head.endsWith("\n") ? "" : "\n"}${MARKER}\n` : "";
    const text = condense(this.#head + gap + this.#tail + pending);
    if (estimateTokens(text) <= tokens) {
      return text;
    }
    const clipped = text.split("\n").map(clipLine).join("\n");
    return estimateTokens(clipped) <= tokens ? clipped : cutMiddle(clipped, tokens, headShare);
  }
}

/** The ending of `text`, from the start of a line if one is near, and never from within a character. */
export function lastCharacters(text: string, count: number): string {
  return text.length <= count ? text : fromLineStart(text.slice(-count).replace(/^[\udc00-\udfff]/, ""));
}

function clipLine(line: string): string {
  if (line.length <= LONGEST_LINE) {
    return line;
  }
  const start = headWithin(line, 200);
  const end = tailWithin(line, 60);
  return `${start}[… ${plural(line.length - start.length - end.length, "character")} …]${end}`;
}

function cutMiddle(text: string, tokens: number, headShare: number): string {
  const room = tokens - estimateTokens(MARKER) - 1;
  const head = toLineEnd(headWithin(text, room * headShare));
  const tail = fromLineStart(tailWithin(text, room * (1 - headShare)));
  return [head, MARKER, tail].filter(Boolean).join("\n");
}

function toLineEnd(text: string): string {
  const end = text.lastIndexOf("\n");
  return end > text.length / 2 ? text.slice(0, end) : text;
}

function fromLineStart(text: string): string {
  const start = text.indexOf("\n") + 1;
  return start < text.length / 2 ? text.slice(start) : text;
}
