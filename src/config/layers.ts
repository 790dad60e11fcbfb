import { join } from "node:path";
import { describeError } from "../core/failure.ts";
import { type JsonObject, isJsonObject } from "../core/json.ts";
import { nearestWord } from "../core/text.ts";
import { readJsonFile } from "./jsonc.ts";
import { type SettingKey, type Settings } from "./schema.ts";
import { defaultSettings, describeSetting, isSettingKey, settingKeys } from "./schema.ts";

export interface SettingsSources {
  home: string;
  projectRoot: string;
  environment: Record<string, string | undefined>;
  flags: Partial<Settings>;
  trustProject: boolean;
}

export interface LoadedSettings {
  settings: Settings;
  /** The file, variable or "command line" behind each key that is not at its default. */
  origins: Partial<Record<SettingKey, string>>;
  warnings: string[];
}

/** Merges, key by key: defaults, the user's file, the project's file, the environment, flags. */
export function loadSettings(sources: SettingsSources): LoadedSettings {
  const loaded: LoadedSettings = { settings: defaultSettings(), origins: {}, warnings: [] };
  const userFile = join(sources.home, "settings.json");
  const projectFile = join(sources.projectRoot, ".plank", "settings.json");
  for (const [key, value] of readSettingsFile(userFile, loaded.warnings)) {
    assign(loaded, key, value, userFile);
  }
  if (projectFile !== userFile) {
    applyProjectFile(loaded, projectFile, sources.trustProject);
  }
  for (const key of settingKeys) {
    const value = sources.environment[environmentName(key)];
    if (value && isValid(key, value, environmentName(key), loaded.warnings)) {
      assign(loaded, key, describeSetting(key).schema.parse(value), environmentName(key));
    }
    if (key in sources.flags) {
      assign(loaded, key, sources.flags[key], "command line");
    }
  }
  return loaded;
}

/** `engine.gpuLayers` is `PLANK_ENGINE_GPU_LAYERS`. */
export function environmentName(key: SettingKey): string {
  return `PLANK_${key.replaceAll(/[A-Z]/g, "_$&").replaceAll(".", "_").toUpperCase()}`;
}

function applyProjectFile(loaded: LoadedSettings, file: string, trusted: boolean): void {
  for (const [key, value] of readSettingsFile(file, loaded.warnings)) {
    const rule = describeSetting(key).project;
    if (typeof rule === "object") {
      assign(loaded, key, rule.tighten(loaded.settings[key], value), file);
    } else if (rule === "any" || (rule === "trusted" && trusted)) {
      assign(loaded, key, value, file);
    } else {
      const reason = rule === "trusted" ? "until you pass --trust-project" : "in a project's settings";
      loaded.warnings.push(`${file}: ${key} is ignored ${reason}`);
    }
  }
}

function assign(loaded: LoadedSettings, key: SettingKey, value: unknown, origin: string): void {
  Object.assign(loaded.settings, { [key]: value });
  loaded.origins[key] = origin;
}

function readSettingsFile(file: string, warnings: string[]): Map<SettingKey, unknown> {
  const values = new Map<SettingKey, unknown>();
  try {
    for (const [key, value] of flatten(readJsonFile(file), "")) {
      if (!isSettingKey(key)) {
        const nearest = nearestWord(key, settingKeys);
        warnings.push(`${file}: unknown setting ${key}${nearest ? `; did you mean ${nearest}?` : ""}`);
      } else if (isValid(key, value, file, warnings)) {
        values.set(key, describeSetting(key).schema.parse(value));
      }
    }
  } catch (error) {
    warnings.push(`${describeError(error)}; the file is ignored`);
  }
  return values;
}

function isValid(key: SettingKey, value: unknown, origin: string, warnings: string[]): boolean {
  const { schema, expected } = describeSetting(key);
  const { success } = schema.safeParse(value);
  if (!success) {
    warnings.push(`${origin}: ${key} is ${JSON.stringify(value)}, expected ${expected}; it is ignored`);
  }
  return success;
}

/** `{"engine": {"ctx": 1}}` and `{"engine.ctx": 1}` mean the same. */
function flatten(object: JsonObject, prefix: string): [string, unknown][] {
  return Object.entries(object).flatMap(([name, value]) => {
    const key = prefix + name;
    return isJsonObject(value) && !isSettingKey(key) ? flatten(value, `${key}.`) : [[key, value]];
  });
}
