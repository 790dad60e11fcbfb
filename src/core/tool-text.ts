import type { ToolSpec } from "./conversation.ts";
import { propertiesOf, requiredOf } from "./json-schema.ts";
import { isJsonObject } from "./json.ts";
import { oneLine } from "./sanitize.ts";
import { listSome } from "./text.ts";
import type { ToolOutput } from "./tool.ts";

/** Room for every built-in tool. Servers may add thousands. */
const MOST_NAMES = 60;
/** The arguments that say most about a call, in the order that they read best. */
const TELLING_ARGUMENTS = ["command", "query", "pattern", "url", "path", "paths", "name", "op", "subject"];
const MOST_CHARACTERS = 400;

/** Tool names for the model to read. */
export function listToolNames(names: string[]): string {
  return listSome(names, MOST_NAMES);
}

/** `mcp__SERVER` stands for all of that server's tools. */
export function toolPattern(tool: string): string {
  return /^mcp__(?:(?!__)[^*])+$/.test(tool) ? `${tool}__*` : tool;
}

/**
 * A tool in one line, such as `glob(pattern, path?): Find files by name`: enough to call it without a search.
 * Only lists and choices are marked, since dispatch converts the other types.
 */
export function briefSignature({ name, description, parameters }: ToolSpec): string {
  const required = requiredOf(parameters);
  const properties = Object.entries(propertiesOf(parameters));
  const list = properties.map(([key, schema]) => `${key}${required.includes(key) ? "" : "?"}${mark(schema)}`);
  const [gist] = description.split(/[.:](?:\s|$)/);
  return `${name}(${list.join(", ")}): ${gist}`;
}

function mark(schema: unknown): string {
  const { enum: choices, type } = isJsonObject(schema) ? schema : {};
  if (Array.isArray(choices)) {
    return `: ${choices.join("|")}`;
  }
  return type === "array" ? "[]" : "";
}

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
export function errorLine({ error }: Pick<ToolOutput, "error">): string | undefined {
  if (error?.declined) {
    return "You declined this call.";
  }
  return error && oneLine(error.reason.slice(0, MOST_CHARACTERS).replace(/[\r\n].*/s, ""));
}
