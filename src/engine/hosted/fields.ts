import { type JsonObject, isJsonObject } from "../../core/json.ts";

// Servers that call themselves compatible leave out fields, or send null or another type in their place.

export function objectOf(value: unknown): JsonObject {
  return isJsonObject(value) ? value : {};
}

export function objectsOf(value: unknown): JsonObject[] {
  return Array.isArray(value) ? value.filter(isJsonObject) : [];
}

export function textOf(value: unknown): string {
  return typeof value === "string" ? value : "";
}

export function countOf(value: unknown): number | undefined {
  return typeof value === "number" && Number.isFinite(value) && value >= 0 ? Math.floor(value) : undefined;
}

/** The first value that is a number above zero. */
export function firstPositive(...values: unknown[]): number | undefined {
  return values.map(countOf).find((count) => count !== undefined && count > 0);
}
