import type { ToolOutput } from "./tool.ts";
import { isJsonObject } from "./json.ts";
import { oneLine } from "./sanitize.ts";

/** The arguments that say most about a call, in the order that they read best. */
const TELLING_ARGUMENTS = ["command", "query", "pattern", "url", "path", "paths", "name", "op", "subject"];
const MOST_CHARACTERS = 400;

/** What a call is about, on one line: its command, path or query. */
export function callSubject(args: unknown): string {
  if (!isJsonObject(args)) {
    return "";
  }
  const telling = TELLING_ARGUMENTS.flatMap((name) => args[name] ?? []);
  const values = telling.length > 0 ? telling : Object.values(args).slice(0, 1);
  const words = values.map((value) => (typeof value === "string" ? value : JSON.stringify(value)));
  return oneLine(words.join(" ").slice(0, MOST_CHARACTERS));
}

/** The first line of the reason why a call failed, if it did. */
export function errorLine({ error }: ToolOutput): string | undefined {
  return error && oneLine(error.reason.slice(0, MOST_CHARACTERS).replace(/[\r\n].*/s, ""));
}
