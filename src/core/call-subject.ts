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

/** The reason of a call that could not run, or undefined if it ran. */
export function toolError(result: string): string | undefined {
  const reason = /^Tool error: (.*)/.exec(result)?.[1];
  return reason === undefined ? undefined : oneLine(reason.slice(0, MOST_CHARACTERS));
}
