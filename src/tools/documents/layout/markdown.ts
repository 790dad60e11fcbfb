import { type Piece, asLine, intoRows } from "./piece.ts";

export function toMarkdown(frames: Piece[][], comments: string[] = []): string {
  return [...frames.map(toPlainLines), ...comments].join("\n\n");
}

export function toPlainLines(words: Piece[]): string {
  return intoRows(words)
    .map((row) => asLine(row).text)
    .join("\n");
}
