import { Sanitizer } from "../../../core/sanitize.ts";

/** No screen holds more of one unfinished line. */
const MOST_PREVIEW_CHARACTERS = 8000;

export interface LineRenderer {
  /** The rows to print for good, now that `line` is whole. */
  take(line: string): string[];
  /** The rows that show `line` so far, with whatever `take` has held back. */
  preview(line: string): string[];
  /** Whatever `take` has held back. */
  end(): string[];
}

/** Cuts untrusted streamed text into clean lines for a renderer. */
export class LineStream {
  readonly #renderer: LineRenderer;
  readonly #sanitizer = new Sanitizer();
  #partial = "";

  constructor(renderer: LineRenderer) {
    this.#renderer = renderer;
  }

  push(piece: string): string[] {
    const lines = this.#sanitizer.push(piece).split("\n");
    lines[0] = this.#partial + lines[0];
    this.#partial = lines.pop() ?? "";
    return lines.flatMap((line) => this.#renderer.take(line));
  }

  preview(): string[] {
    return this.#renderer.preview(this.#partial.slice(-MOST_PREVIEW_CHARACTERS));
  }

  end(): string[] {
    const rows = this.push(this.#partial === "" ? "" : "\n");
    return [...rows, ...this.#renderer.end()];
  }
}

/** A renderer for which each line stands alone. */
export function eachLine(render: (line: string) => string[]): LineRenderer {
  return { take: render, preview: (line) => (line === "" ? [] : render(line)), end: () => [] };
}
