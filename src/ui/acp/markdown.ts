/** A code block for text that is still arriving, where no fence can be known to be long enough. */
export function indented(piece: string): string {
  return piece.replaceAll("\n", "\n    ");
}

export function quoted(text: string): string {
  return `\n\n${text.replaceAll(/^/gm, "> ")}\n\n`;
}
