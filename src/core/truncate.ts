// Cutting the middle out of a text. The caller says what stands in its place.
import { headWithin, tailWithin } from "./text.ts";

interface Cut {
  /** The part of the room that goes to the start. */
  headShare?: number;
  wholeLines?: boolean;
}

/** Splits a text that is longer than `tokens`, so that its two ends are within that together. */
export function splitEnds(text: string, tokens: number, { headShare = 0.5, wholeLines = false }: Cut = {}) {
  const start = headWithin(text, tokens * headShare);
  const end = tailWithin(text, tokens * (1 - headShare));
  const [head, tail] = wholeLines ? [toLineEnd(start), fromLineStart(end)] : [start, end];
  return { head, middle: text.slice(head.length, text.length - tail.length), tail };
}

/** A line is cut only when ending at a line break would waste over half of the room. */
export function toLineEnd(text: string): string {
  const end = text.lastIndexOf("\n") + 1;
  return end > text.length / 2 ? text.slice(0, end) : text;
}

export function fromLineStart(text: string): string {
  const start = text.indexOf("\n") + 1;
  return start < text.length / 2 ? text.slice(start) : text;
}
