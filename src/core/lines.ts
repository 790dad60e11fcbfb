import { plural } from "./text.ts";

export function numbered(line: string, number: number): string {
  return `${number}\t${line}`;
}

/** The number of the line at each of the rising `offsets`. */
export function lineNumbersAt(text: string, offsets: number[]): number[] {
  let line = 1;
  let next = text.indexOf("\n");
  return offsets.map((offset) => {
    while (next !== -1 && next < offset) {
      line += 1;
      next = text.indexOf("\n", next + 1);
    }
    return line;
  });
}

export function countLines(text: string): number {
  return text === "" ? 0 : (lineNumbersAt(text, [text.length - 1])[0] ?? 0);
}

/** Gives the line of an offset, counted from 1. */
export function lineFinder(text: string): (offset: number) => number {
  const breaks = [...text.matchAll(/\n/g)].map(({ index }) => index);
  return (offset) => {
    let low = 0;
    let high = breaks.length;
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((breaks[middle] ?? Infinity) < offset) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low + 1;
  };
}

export function lineStart(text: string, offset: number): number {
  return offset === 0 ? 0 : text.lastIndexOf("\n", offset - 1) + 1;
}

/** The offset of the line break that ends the line, or the end of the text. */
export function lineEnd(text: string, offset: number): number {
  const end = text.indexOf("\n", offset);
  return end === -1 ? text.length : end;
}

export function clipLine(line: string, length: number): string {
  if (line.length <= length) {
    return line;
  }
  const head = line.slice(0, length).replace(/\p{Surrogate}$/u, "");
  return `${head}[… ${plural(line.length - head.length, "more character")}]`;
}
