const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[[{]\s*[\]}]|[[\]{},:]|\s+/g;
/** Indenting without end would square the size of deeply nested input. */
const DEEPEST_INDENT = 16;

/** Changes only the spacing: printing what was parsed would round long numbers and reorder keys. */
export function formatJson(text: string): string {
  try {
    JSON.parse(text);
  } catch {
    return text;
  }
  let depth = 0;
  const newLine = (step: number) => `\n${"  ".repeat(Math.min((depth += step), DEEPEST_INDENT))}`;
  return text.replaceAll(TOKEN, (token) => {
    switch (token) {
      case "{":
      case "[":
        return token + newLine(1);
      case "}":
      case "]":
        return newLine(-1) + token;
      case ",":
        return token + newLine(0);
      case ":":
        return ": ";
      default:
        return token.startsWith('"') ? token : token.replaceAll(/\s/g, "");
    }
  });
}
