import type { ToolSpec } from "./conversation.ts";
import { propertiesOf, requiredOf } from "./json-schema.ts";
import { isJsonObject } from "./json.ts";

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
