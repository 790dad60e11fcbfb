import { resolve } from "node:path";
import type { z } from "zod";
import { describeError } from "../core/failure.ts";
import { isJsonObject } from "../core/json.ts";
import { foldName } from "../core/text.ts";
import { type JsonEntry, readJsonDocument } from "./jsonc.ts";
import { findKey, settingEntries, suggestKey, unknownSetting } from "./keys.ts";
import { type SettingKey, type SettingValue, describeSetting } from "./schema.ts";

/** The values from one source, and what was wrong with it. */
export interface Layer {
  values: Map<SettingKey, SettingValue>;
  warnings: string[];
  /** What could not be read and may have held a permission rule. */
  doubts: string[];
}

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
    layer.values.set(key, [...earlier, ...parsed.data] as SettingValue);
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

function reject(layer: Layer, meant: SettingKey | undefined, problem: string): void {
  const { strict, restricts } = meant === undefined ? {} : describeSetting(meant);
  if (meant === undefined || strict === undefined) {
    layer.warnings.push(problem.endsWith("?") ? problem : `${problem}; it is ignored`);
  } else {
    layer.warnings.push(
      `${problem}; ${meant} is taken as ${JSON.stringify(strict).replaceAll('"', "")}`.replace("?;", "?"),
    );
    layer.values.set(meant, strict);
  }
  if (restricts) {
    layer.doubts.push(problem);
  }
}

/** Left relative, a path in the user's settings would name a file of whichever project is open. */
export function anchorPath(key: SettingKey, value: SettingValue, base: string): SettingValue {
  const isRelative = typeof value === "string" && /[./]/.test(value) && !/^(hf:|~\/)/.test(value);
  return describeSetting(key).isPath && isRelative ? resolve(base, value) : value;
}
