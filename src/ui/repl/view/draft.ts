import { oneLine, sanitize } from "../../../core/sanitize.ts";
import { plural } from "../../../core/text.ts";
import { clip, style } from "./style.ts";

const MOST_ROWS = 10;
const ESCAPED: Record<string, string> = { n: "\n", t: "\t", r: "\r", b: "", f: "" };

/** The value so far of a string in JSON that is still being written. */
export function partialString(json: string, key: string): string | undefined {
  const opening = new RegExp(String.raw`[{,]\s*"(?:${key})"\s*:\s*"`).exec(json);
  if (opening === null) {
    return undefined;
  }
  const rest = json.slice(opening.index + opening[0].length);
  // The last branch drops the closing quote or half an escape, and all that follows.
  return rest.replaceAll(/\\u([\da-fA-F]{4})|\\([^u])|["\\].*/gs, (_, code?: string, letter?: string) => {
    if (code !== undefined) {
      return String.fromCharCode(Number.parseInt(code, 16));
    }
    return letter === undefined ? "" : (ESCAPED[letter] ?? letter);
  });
}

/** Shows a call while the model writes it: the end of a new file, or else what the call is about. */
export function renderDraft(name: string, json: string, width: number): string[] {
  const subject = partialString(json, "path|file_path|command|query|pattern") ?? "";
  const content = partialString(json, "content|new|new_string|script|patch");
  const lines = content ? sanitize(content).replace(/\n$/, "").split("\n") : [];
  const count = lines.length > 0 ? ` · ${plural(lines.length, "line")}` : "";
  const rows = [
    `○ ${oneLine(`${name} ${subject}`)}${count}`,
    ...lines.slice(-MOST_ROWS).map((line) => `  ${line}`),
  ];
  return rows.map((row) => style.dim(clip(row, width)));
}
