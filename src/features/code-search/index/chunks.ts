import type { Definition } from "../../../core/syntax.ts";

/** About 600 tokens. A definition of more characters is cut at the definitions inside it, or else at blank lines. */
export const LARGEST_CHUNK = 2400;
/** Neighbours that are this small together share a chunk: one line alone says too little to be ranked. */
const SMALL_CHUNK = 600;

interface Span {
  startLine: number;
  endLine: number;
  names: string[];
}

/** Every line that is not blank lies in exactly one span, whatever `definitions` claims. */
export function cutIntoChunks(lines: string[], definitions: Definition[]): Span[] {
  const cutter = new Cutter(lines);
  const pieces = cutter.atDefinitions({ startLine: 1, endLine: lines.length, names: [] }, definitions);
  const chunks: Span[] = [];
  for (const piece of pieces.flatMap((span) => cutter.trimmed(span))) {
    const last = chunks.at(-1);
    if (last !== undefined && cutter.size(last.startLine, piece.endLine) <= SMALL_CHUNK) {
      last.endLine = piece.endLine;
      last.names = [...new Set([...last.names, ...piece.names])];
    } else {
      chunks.push(piece);
    }
  }
  return chunks;
}

class Cutter {
  readonly #lines: string[];
  /** How many characters come before each line. */
  readonly #offsets = [0];

  constructor(lines: string[]) {
    this.#lines = lines;
    let offset = 0;
    for (const line of lines) {
      offset += line.length + 1;
      this.#offsets.push(offset);
    }
  }

  size(startLine: number, endLine: number): number {
    return (this.#offsets[endLine] ?? 0) - (this.#offsets[startLine - 1] ?? 0);
  }

  atDefinitions(outer: Span, definitions: Definition[]): Span[] {
    const groups: Span[][] = [];
    let next = outer.startLine;
    for (const definition of definitions) {
      const startLine = Math.max(next, definition.startLine);
      const endLine = Math.min(outer.endLine, definition.endLine);
      if (startLine > endLine) {
        continue;
      }
      const span = { startLine, endLine, names: [[...outer.names, definition.name].join(".")] };
      const fits = this.size(startLine, endLine) <= LARGEST_CHUNK;
      groups.push(this.#windows({ ...outer, startLine: next, endLine: startLine - 1 }));
      groups.push(fits ? [span] : this.atDefinitions(span, definition.children));
      next = endLine + 1;
    }
    groups.push(this.#windows({ ...outer, startLine: next }));
    return groups.flat();
  }

  trimmed(span: Span): Span[] {
    let { startLine, endLine } = span;
    while (startLine <= endLine && this.#isBlank(startLine)) {
      startLine += 1;
    }
    while (startLine <= endLine && this.#isBlank(endLine)) {
      endLine -= 1;
    }
    return startLine <= endLine ? [{ ...span, startLine, endLine }] : [];
  }

  #windows(span: Span): Span[] {
    const windows: Span[] = [];
    for (let startLine = span.startLine; startLine <= span.endLine;) {
      const endLine = this.#windowEnd(startLine, span.endLine);
      windows.push({ ...span, startLine, endLine });
      startLine = endLine + 1;
    }
    return windows;
  }

  /** Ends before a heading if it can, and otherwise at the last blank line of the window's second half. */
  #windowEnd(startLine: number, lastLine: number): number {
    let blank: number | undefined;
    for (let line = startLine; line < lastLine; line++) {
      const size = this.size(startLine, line);
      if (this.#isBlank(line) && size > SMALL_CHUNK && /^#{1,3} /.test(this.#lines[line] ?? "")) {
        return line;
      }
      blank = this.#isBlank(line) && size > LARGEST_CHUNK / 2 ? line : blank;
      if (this.size(startLine, line + 1) > LARGEST_CHUNK) {
        return blank ?? line;
      }
    }
    return lastLine;
  }

  #isBlank(line: number): boolean {
    return !/\S/.test(this.#lines[line - 1] ?? "");
  }
}
