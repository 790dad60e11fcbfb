import { foldName, nearestWord } from "../core/text.ts";
import { type JsonDocument, type JsonEntry, entriesOf } from "./jsonc.ts";
import type { Setting } from "./setting.ts";

/** Every key with its value in force. Each folder declares its own keys, and `app/settings.ts` gathers them. */
export interface Settings {}

export type SettingKey = keyof Settings;

export type SettingValue = Settings[SettingKey];

type Schema = Record<string, Setting<unknown>>;

export type ValuesOf<Keys extends Schema> = { [Key in keyof Keys]: Keys[Key]["default"] };

/** Short names, and what other agents call the same settings. All are folded. */
const OTHER_NAMES = new Map<string, SettingKey>([
  ["model", "engine.model"],
  ["provider", "provider.name"],
  ["agent.adversarialverifymodels", "agents.adversarialVerifyModels"],
  ["agent.maxlivesubagents", "agents.maxLive"],
  ["agent.maxresultschemaretries", "agents.maxResultSchemaRetries"],
  ["agent.maxsubagentdepth", "agents.maxDepth"],
  ["exec.maxbackgroundjobs", "tools.maxJobs"],
  ["tools.applypatch.exposed", "tools.applyPatch"],
  ["tools.memory.enabled", "tools.remember"],
  ["tools.runpython.enabled", "tools.runPython"],
  ["tools.toolsearch.enabled", "tools.toolSearch"],
]);

export const settingKeys: SettingKey[] = [];
const schema: Schema = {};

export function useSchema(all: Schema): void {
  Object.assign(schema, all);
  settingKeys.push(...(Object.keys(all) as SettingKey[]));
}

export function describeSetting<Key extends SettingKey>(key: Key): Setting<Settings[Key]> {
  return schema[key] as Setting<Settings[Key]>;
}

export function defaultSettings(): Settings {
  return Object.fromEntries(
    settingKeys.map((key) => [key, describeSetting(key).default]),
  ) as unknown as Settings;
}

/** The key that a name stands for, in any case and with any separator between its words. */
export function findKey(name: string): SettingKey | undefined {
  return OTHER_NAMES.get(foldName(name)) ?? fullKey(name);
}

export function suggestKey(name: string): SettingKey | undefined {
  const ending = `.${foldName(name).replace(/.*\./s, "")}`;
  return (
    nearestWord(name.slice(0, 100), settingKeys) ?? settingKeys.find((key) => foldName(key).endsWith(ending))
  );
}

export function unknownSetting(name: string): string {
  const suggestion = suggestKey(name);
  return `unknown setting ${name}${suggestion ? `; did you mean ${suggestion}?` : ""}`;
}

export function settingEntries({ root }: JsonDocument): JsonEntry[] {
  return entriesOf(root, (name) => fullKey(name) !== undefined && !holdsOtherName(name));
}

function holdsOtherName(name: string): boolean {
  return OTHER_NAMES.keys().some((other) => other.startsWith(`${foldName(name)}.`));
}

/** `engine.gpuLayers` is `PLANK_ENGINE_GPU_LAYERS`. */
export function environmentName(key: SettingKey): string {
  return `PLANK_${key.replaceAll(/[A-Z]/g, "_$&").replaceAll(".", "_").toUpperCase()}`;
}

function fullKey(name: string): SettingKey | undefined {
  const folded = foldName(name);
  return settingKeys.find((key) => key.toLowerCase() === folded);
}
