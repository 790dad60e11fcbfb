import { orUndefined } from "./failure.ts";

export type JsonObject = Record<string, unknown>;

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** `JSON.parse` takes any depth, but whatever walks the value, `JSON.stringify` included, runs out of stack. */
const MOST_JSON_DEPTH = 200;

/** Undefined unless `text` is strict JSON, nested no deeper than `MOST_JSON_DEPTH`. */
export function parseJson(text: string): unknown {
  const value = orUndefined<unknown>(() => JSON.parse(text));
  return isDeeperThan(MOST_JSON_DEPTH, value) ? undefined : value;
}

function isDeeperThan(depth: number, value: unknown): boolean {
  if (typeof value !== "object" || value === null) {
    return false;
  }
  const members: unknown[] = Array.isArray(value) ? value : Object.values(value);
  return depth === 0 || members.some((member) => isDeeperThan(depth - 1, member));
}

/** The object that `text` spells in strict JSON, if it spells one. */
export function parseJsonObject(text: string): JsonObject | undefined {
  const value = parseJson(text);
  return isJsonObject(value) ? value : undefined;
}
