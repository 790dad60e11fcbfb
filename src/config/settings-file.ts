import { resolve } from "node:path";
import type { z } from "zod";
import { describeError } from "../core/failure.ts";
import { isJsonObject } from "../core/json.ts";
import { foldName } from "../core/text.ts";
import { type JsonEntry, readJsonDocument } from "./jsonc.ts";
import { findKey, settingEntries, suggestKey, unknownSetting } from "./keys.ts";
import { type SettingKey, describeSetting } from "./schema.ts";

/** The values from one source, and what was wrong with it. */
export interface Layer {
  values: Map<SettingKey, unknown>;
  warnings: string[];
  /** What could not be read and may have held a permission rule. */
  doubts: string[];
}

const RESTRICTIONS = ["permissions.deny", "permissions.ask"];

/** What stands in for a value that cannot be read, where the default could be looser than what was meant. */
const STRICT_VALUES = new Map<string | undefined, [SettingKey, unknown]>([
  ["safety.approve", ["safety.approve", "ask"]],
  ["safety.sandbox", ["safety.sandbox", true]],
]);

const FILE_SETTINGS: SettingKey[] = [
  "engine.model",
  "engine.draftModel",
  "engine.chatTemplate",
  "documents.languagesFolder",
  "images.mmproj",
  "index.embeddingModel",
];

export function emptyLayer(): Layer {
  return { values: new Map(), warnings: [], doubts: [] };
}

/** Relative paths in the file start from `base`. */
export function readSettingsFile(path: string, base: string): Layer & { text: string } {
  const layer = emptyLayer();
  try {
    const document = readJsonDocument(path);
    for (const entry of settingEntries(document)) {
      addEntry(layer, entry, path);
    }
    for (const [key, value] of layer.values) {
      layer.values.set(key, anchorPath(key, value, base));
    }
    return { ...layer, text: document.text };
  } catch (error) {
    const problem = describeError(error);
    return { ...emptyLayer(), warnings: [`${problem}; the file is ignored`], doubts: [problem], text: "" };
  }
}

export function addEntry(layer: Layer, { name, value }: Omit<JsonEntry, "node">, origin: string): void {
  const key = findKey(name);
  if (value === null) {
    return;
  }
  if (key === undefined) {
    const meant = foldName(name) === "permissions" ? "permissions.deny" : suggestKey(name);
    reject(layer, meant, `${origin}: ${unknownSetting(name)}`);
    return;
  }
  const { schema, expected } = describeSetting(key);
  const parsed = schema.safeParse(value);
  const earlier = layer.values.get(key);
  if (!parsed.success) {
    reject(layer, key, `${origin}: ${key} ${describeMismatch(value, parsed.error)}, expected ${expected}`);
  } else if (Array.isArray(earlier) && Array.isArray(parsed.data)) {
    layer.values.set(key, earlier.concat(parsed.data));
  } else {
    if (earlier !== undefined) {
      layer.warnings.push(`${origin}: ${key} is set twice; the last value counts`);
    }
    layer.values.set(key, parsed.data);
  }
}

/** In an object, the place says more than its first 200 characters do, and shows no secret. */
function describeMismatch(value: unknown, { issues }: z.ZodError): string {
  const place = isJsonObject(value) ? placeOf(issues) : [];
  return place.length > 0 ? `is wrong at ${place.join(".")}` : `is ${JSON.stringify(value).slice(0, 200)}`;
}

function placeOf([issue]: z.core.$ZodIssue[]): string[] {
  const path = issue?.path.map(String) ?? [];
  if (issue?.code === "invalid_union") {
    return [...path, ...placeOf(issue.errors.at(-1) ?? [])];
  }
  return issue?.code === "unrecognized_keys" ? [...path, ...issue.keys.slice(0, 1)] : path;
}

function reject(layer: Layer, meant: string | undefined, problem: string): void {
  const strict = STRICT_VALUES.get(meant);
  const outcome = strict ? `${strict[0]} is taken as ${String(strict[1])}` : "it is ignored";
  layer.warnings.push(
    problem.endsWith("?") && !strict ? problem : `${problem}; ${outcome}`.replace("?;", "?"),
  );
  if (strict !== undefined) {
    layer.values.set(...strict);
  }
  if (RESTRICTIONS.includes(meant ?? "")) {
    layer.doubts.push(problem);
  }
}

/** Left relative, a path in the user's settings would name a file of whichever project is open. */
export function anchorPath(key: SettingKey, value: unknown, base: string): unknown {
  const isRelative = typeof value === "string" && /[./]/.test(value) && !/^(hf:|~\/)/.test(value);
  return FILE_SETTINGS.includes(key) && isRelative ? resolve(base, value) : value;
}
