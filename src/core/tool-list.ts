import { listSome } from "./text.ts";

/** Room for every built-in tool. Servers may add thousands. */
const MOST_NAMES = 60;

/** Tool names for the model to read. */
export function listToolNames(names: string[]): string {
  return listSome(names, MOST_NAMES);
}

/** `mcp__SERVER` stands for all of that server's tools. */
export function toolPattern(tool: string): string {
  return /^mcp__(?:(?!__)[^*])+$/.test(tool) ? `${tool}__*` : tool;
}
