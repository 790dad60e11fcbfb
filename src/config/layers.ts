import { join, resolve } from "node:path";
import type { z } from "zod";
import { describeError } from "../core/failure.ts";
import { isJsonObject, parseJson } from "../core/json.ts";
import { foldName } from "../core/text.ts";
import { realPath } from "../platform/paths.ts";
import { type JsonEntry, readJsonDocument } from "./jsonc.ts";
import {
  type SettingKey,
  type SettingValue,
  type Settings,
  defaultSettings,
  describeSetting,
  environmentName,
  findKey,
  settingEntries,
  settingKeys,
  suggestKey,
  unknownSetting,
} from "./schema.ts";
import { type Origin, type SettingsStore, setSetting } from "./store.ts";
import type { Trust } from "./trust.ts";

interface SettingsSources {
  home: string;
  projectRoot: string;
  environment: Record<string, string | undefined>;
  flags: Partial<Settings>;
  trust: Trust;
}

export interface LoadedSettings extends SettingsStore, Omit<Layer, "values"> {
  /** The provider that the base URL was given for. It outlasts a switch to a local model, as the URL does. */
  addressedTo?: Settings["provider.name"];
  /** For the other project files that can run a program: hooks, MCP servers and agents. */
  trust: Trust;
}

/** The values from one source, and what was wrong with it. */
interface Layer {
  values: Map<SettingKey, SettingValue>;
  warnings: string[];
  /** What could not be read and may have held a permission rule. */
  unreadable: string[];
}

/** Merges, key by key: defaults, the user's file, the project's file, the environment, flags. */
export async function loadSettings(sources: SettingsSources): Promise<LoadedSettings> {
  const { home, projectRoot, trust } = sources;
  const loaded: LoadedSettings = {
    home,
    settings: defaultSettings(),
    origins: {},
    warnings: [],
    unreadable: [],
    trust,
  };
  const userFile = join(home, "settings.json");
  apply(loaded, readSettingsFile(userFile, home), { kind: "user", name: userFile });
  const folder = projectFolder(home, projectRoot);
  if (folder !== undefined) {
    await applyProjectFile(loaded, join(folder, "settings.json"), projectRoot);
  }
  for (const key of settingKeys) {
    const variable = environmentName(key);
    const text = sources.environment[variable];
    if (text) {
      const layer = emptyLayer();
      addEntry(layer, { name: key, value: fromText(text) }, variable);
      apply(loaded, layer, { kind: "variable", name: variable });
    }
    if (key in sources.flags) {
      const values = new Map([[key, sources.flags[key]]]);
      apply(loaded, { ...emptyLayer(), values }, { kind: "flag", name: "command line" });
    }
  }
  return loaded;
}

/** The project's `.plank`, unless that is plank's home, as it is for someone who starts in their home folder. */
export function projectFolder(home: string, projectRoot: string): string | undefined {
  const folder = join(projectRoot, ".plank");
  return folder === realPath("/", home) || folder === home ? undefined : folder;
}

/** A value that is typed in a variable or after `/config`. A list, an object or quoted text is JSON. */
export function fromText(text: string): unknown {
  // Broken JSON, kept as text, could pass for a list of one.
  return /^\s*[[{"]/.test(text) ? (parseJson(text) ?? { "not JSON": text }) : text;
}

async function applyProjectFile(loaded: LoadedSettings, file: string, projectRoot: string): Promise<void> {
  const layer = readSettingsFile(file, projectRoot);
  const effects = [...layer.values]
    .filter(([key]) => describeSetting(key).project === "trusted")
    .map(([key, value]) => `set ${key} to ${JSON.stringify(value)}`);
  const trusted = effects.length > 0 && (await loaded.trust({ path: file, content: layer.text, effects }));
  const values = new Map<SettingKey, SettingValue>();
  for (const [key, value] of layer.values) {
    const rule = describeSetting(key).project;
    const tightened = typeof rule === "object" ? rule.tighten(loaded.settings[key], value) : value;
    const overruled = typeof value !== "object" && tightened !== value;
    if (rule === "never" || overruled) {
      layer.warnings.push(
        `${file}: ${key} is ignored, because a project can only tighten; set it in your own settings`,
      );
    } else if (rule === "trusted" && !trusted) {
      layer.warnings.push(`${file}: ${key} is ignored until you trust this file, or pass --trust-project`);
    } else {
      values.set(key, tightened);
    }
  }
  apply(loaded, { ...layer, values }, { kind: "project", name: file });
}

function apply(loaded: LoadedSettings, { values, warnings, unreadable }: Layer, origin: Origin): void {
  for (const [key, value] of values) {
    setSetting(loaded, key, value, origin);
  }
  loaded.addressedTo = loaded.settings["provider.name"] ?? loaded.addressedTo;
  loaded.warnings.push(...warnings);
  loaded.unreadable.push(...unreadable);
}

function emptyLayer(): Layer {
  return { values: new Map(), warnings: [], unreadable: [] };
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
    return {
      ...emptyLayer(),
      warnings: [`${problem}; the file is ignored`],
      unreadable: [problem],
      text: "",
    };
  }
}

function addEntry(layer: Layer, { name, value }: Omit<JsonEntry, "node">, origin: string): void {
  const key = findKey(name);
  if (value === null) {
    return;
  }
  if (key === undefined) {
    const meant = foldName(name) === "permissions" ? "permissions.deny" : suggestKey(name);
    reject(layer, meant, `${origin}: ${unknownSetting(name)}`);
    return;
  }
  const { schema, expected, isSecret } = describeSetting(key);
  const parsed = schema.safeParse(value);
  const earlier = layer.values.get(key);
  if (!parsed.success) {
    reject(
      layer,
      key,
      `${origin}: ${key} ${isSecret ? "is wrong" : describeMismatch(value, parsed.error)}, expected ${expected}`,
    );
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
    layer.unreadable.push(problem);
  }
}

/** Left relative, a path in the user's settings would name a file of whichever project is open. */
export function anchorPath(key: SettingKey, value: SettingValue, base: string): SettingValue {
  const isRelative = typeof value === "string" && /[./]/.test(value) && !/^(hf:|~\/)/.test(value);
  return describeSetting(key).isPath && isRelative ? resolve(base, value) : value;
}
