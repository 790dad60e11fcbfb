// The settings in force, where each comes from, and the two ways to change one.
import { type SettingKey, type Settings, describeSetting } from "./schema.ts";

export interface Origin {
  /** `user` and `project` are files. `run` is anything that set the key while plank ran. */
  kind: "user" | "project" | "variable" | "flag" | "run";
  /** As the user is shown it: a path, a variable's name, or a few words. */
  name: string;
}

export interface SettingsStore {
  home: string;
  readonly settings: Readonly<Settings>;
  /** A key that nothing has set has none. */
  readonly origins: Readonly<Partial<Record<SettingKey, Origin>>>;
}

/** The origin of a value that the user gave in answer to a question, until it is saved. */
export const ANSWERED: Origin = { kind: "run", name: "your answer" };

/** Changes a key for this run. */
export function setSetting<Key extends SettingKey>(
  { settings, origins }: SettingsStore,
  key: Key,
  value: Settings[Key],
  origin: Origin | undefined,
): void {
  Object.assign(settings, { [key]: value });
  Object.assign(origins, { [key]: origin });
}

/**
 * Changes a key in the user's file and for this run, and returns the file's path. `null` stands for the default.
 * If the file cannot be changed this throws, and the key stays as it was.
 */
export async function saveSetting<Key extends SettingKey>(
  store: SettingsStore,
  key: Key,
  value: Settings[Key] | null,
): Promise<string> {
  const name = (await import("./save.ts")).writeSetting(store.home, key, value);
  setSetting(
    store,
    key,
    value ?? describeSetting(key).default,
    value === null ? undefined : { kind: "user", name },
  );
  return name;
}
