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

export function startOfLine(text: string, offset: number): number {
  return offset === 0 ? 0 : text.lastIndexOf("\n", offset - 1) + 1;
}

/** The offset of the line break that ends the line, or the end of the text. */
export function endOfLine(text: string, offset: number): number {
  const end = text.indexOf("\n", offset);
  return end === -1 ? text.length : end;
}
