import { orUndefined } from "./failure.ts";

export type JsonObject = Record<string, unknown>;

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Undefined unless `text` is strict JSON. */
export function parseJson(text: string): unknown {
  return orUndefined<unknown>(() => JSON.parse(text));
}

/** The object that `text` spells in strict JSON, if it spells one. */
export function parseJsonObject(text: string): JsonObject | undefined {
  const value = parseJson(text);
  return isJsonObject(value) ? value : undefined;
}
