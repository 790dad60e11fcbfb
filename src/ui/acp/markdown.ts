/** A code block that nothing in `text` can end. */
export function fenced(text: string): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}\n${text}${text.endsWith("\n") ? "" : "\n"}${fence}`;
}

/** A code block for text that is still arriving, where no fence can be known to be long enough. */
export function indented(piece: string): string {
  return piece.replaceAll("\n", "\n    ");
}

export function quoted(text: string): string {
  return `\n\n${text.replaceAll(/^/gm, "> ")}\n\n`;
}
