import type { ToolSpec } from "../../core/conversation.ts";
import { isJsonObject } from "../../core/json.ts";

/** A small model fills in every argument that it can, so it is left only those that it needs. */
const ARGUMENTS: Record<string, string[]> = {
  read: ["path", "start_line"],
  search: ["query"],
  bash: ["command"],
};

export function withPlainArguments(spec: ToolSpec): ToolSpec {
  const kept = ARGUMENTS[spec.name];
  const { properties } = spec.parameters;
  if (kept === undefined || !isJsonObject(properties)) {
    return spec;
  }
  const plain = Object.fromEntries(Object.entries(properties).filter(([name]) => kept.includes(name)));
  return { ...spec, parameters: { ...spec.parameters, properties: plain } };
}
