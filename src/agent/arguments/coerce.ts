import { propertiesOf, requiredOf } from "../../core/json-schema.ts";
import { type JsonObject, isJsonObject } from "../../core/json.ts";
import { parseLooseJson } from "./loose-json.ts";

const BOOLEANS = new Map<string, boolean>([
  ...["true", "yes", "1"].map((word) => [word, true] as const),
  ...["false", "no", "0"].map((word) => [word, false] as const),
]);

/** JSON is never what these were meant to hold. */
const NEVER_JSON = new Set(["path", "paths", "command", "url", "query", "pattern", "name"]);

/** Gives each argument its declared type where only one reading exists. The rest is left for validation. */
export function coerceArguments(args: JsonObject, schema: JsonObject): JsonObject {
  const properties = propertiesOf(schema);
  const required = requiredOf(schema);
  const entries = Object.entries(args).flatMap(([key, value]) => {
    const choices = choicesOf(Object.hasOwn(properties, key) ? properties[key] : undefined);
    const isLeftOut = !required.includes(key) && meansNothing(value, choices);
    return isLeftOut ? [] : [[key, coerce(value, choices, key)] as const];
  });
  return Object.fromEntries(entries);
}

/** The schemas that a value may fit, each with one type. None means that anything goes. */
function choicesOf(schema: unknown): JsonObject[] {
  if (!isJsonObject(schema)) {
    return [];
  }
  const branches = schema.anyOf ?? schema.oneOf;
  if (Array.isArray(branches)) {
    const choices = branches.map(choicesOf);
    return choices.some((branch) => branch.length === 0) ? [] : choices.flat();
  }
  return [schema.type ?? []].flat().map((type: unknown) => ({ ...schema, type }));
}

function meansNothing(value: unknown, choices: JsonObject[]): boolean {
  const allows = (wanted: string) => choices.length === 0 || choices.some(({ type }) => type === wanted);
  if (value === null) {
    return !allows("null");
  }
  return typeof value === "string" && !allows("string") && /^\s*(?:null|None)?\s*$/.test(value);
}

function coerce(value: unknown, choices: JsonObject[], key: string): unknown {
  const plain: unknown = JSON.isRawJSON(value) ? Number(value.rawJSON) : value;
  const fitting = choices.find(({ type }) => hasType(plain, type));
  if (fitting !== undefined || choices.length === 0) {
    return coerceInside(plain, fitting ?? {}, key);
  }
  for (const choice of choices) {
    const converted = choice.type === "string" ? toText(value, key) : convert(plain, choice.type);
    if (hasType(converted, choice.type)) {
      return coerceInside(converted, choice, key);
    }
  }
  return plain;
}

function coerceInside(value: unknown, schema: JsonObject, key: string): unknown {
  if (Array.isArray(value)) {
    return value.map((item: unknown) => coerce(item, choicesOf(schema.items), key));
  }
  if (isJsonObject(value)) {
    return coerceArguments(value, schema);
  }
  if (typeof value === "string" && Array.isArray(schema.enum) && !schema.enum.includes(value)) {
    const spelled = value.trim().toLowerCase();
    return (
      schema.enum.find((member) => typeof member === "string" && member.toLowerCase() === spelled) ?? value
    );
  }
  return value;
}

function hasType(value: unknown, type: unknown): boolean {
  switch (type) {
    case "integer":
      return Number.isInteger(value);
    case "array":
      return Array.isArray(value);
    case "object":
      return isJsonObject(value);
    case "null":
      return value === null;
    default:
      return typeof value === type;
  }
}

/** A list of texts could be lines or JSON, so it is not guessed at. */
function toText(value: unknown, key: string): unknown {
  if (Array.isArray(value) && value.every((item) => typeof item === "string")) {
    return value.length === 1 && NEVER_JSON.has(key) ? value[0] : undefined;
  }
  const isStructure = typeof value === "object" && !JSON.isRawJSON(value);
  return value === null || (isStructure && NEVER_JSON.has(key)) ? undefined : JSON.stringify(value);
}

function convert(value: unknown, type: unknown): unknown {
  const text = typeof value === "string" || typeof value === "number" ? String(value).trim() : "";
  if (type === "boolean") {
    return BOOLEANS.get(text.toLowerCase());
  }
  if (type === "number" || type === "integer") {
    return /^[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?$/i.test(text) ? Number(text) : undefined;
  }
  if (text.startsWith(type === "array" ? "[" : "{")) {
    const scanned = parseLooseJson(text);
    return "value" in scanned ? scanned.value : undefined;
  }
  return type === "array" && value !== null ? [value] : undefined;
}
