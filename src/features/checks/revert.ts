/** The text that `hunks` turned into `after`. Undefined if they do not fit it, as when a hook has reformatted it. */
export function revert(after: string, hunks: string): string | undefined {
  const lines = after.split("\n");
  const before: string[] = [];
  let next = 0;
  for (const line of hunks.replaceAll("\r\n", "\n").split("\n")) {
    const [, start, length] = /^@@ -\S+ \+(\d+),(\d+) @@/.exec(line) ?? [];
    const end = length === "0" ? Number(start) : Number(start) - 1;
    for (; next < end; next += 1) {
      before.push(lines[next] ?? "");
    }
    if (/^[ +]/.test(line) && lines[next++] !== line.slice(1)) {
      return undefined;
    }
    if (/^[ -]/.test(line)) {
      before.push(line.slice(1));
    }
  }
  return before.concat(lines.slice(next)).join("\n");
}
