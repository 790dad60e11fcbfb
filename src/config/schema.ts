import type { Setting } from "./setting.ts";

/** Every key with its value in force. Each folder declares its own keys, and `app/settings.ts` gathers them. */
export interface Settings {}

export type SettingKey = keyof Settings;

export type SettingValue = Settings[SettingKey];

type Schema = Record<string, Setting<unknown>>;

export type ValuesOf<Keys extends Schema> = { [Key in keyof Keys]: Keys[Key]["default"] };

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
