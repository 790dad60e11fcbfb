import { UsageError, describeError } from "../core/failure.ts";
import type { SlashCommand } from "../core/turn.ts";
import type { Configured } from "./configured.ts";
import { anchorPath, fromText } from "./layers.ts";
import {
  type SettingKey,
  type SettingValue,
  describeSetting,
  environmentName,
  findKey,
  settingKeys,
  unknownSetting,
} from "./schema.ts";
import { saveSetting, setSetting } from "./store.ts";

export function configCommand(configured: Configured): SlashCommand {
  const run = async (argument: string) => {
    const [, name = "", text = ""] = /^([^\s=]*)\s*=?\s*(.*)$/s.exec(argument.trim()) ?? [];
    const section = settingKeys.filter((key) => name === "" || key.startsWith(`${name.toLowerCase()}.`));
    if (text === "" && section.length > 0) {
      return list(configured, section);
    }
    const key = findKey(name);
    if (key === undefined) {
      throw new UsageError(unknownSetting(name).replace("unknown", "Unknown"));
    }
    const lines = text === "" ? explain(configured, key) : await change(configured, key, text);
    return [assignment(configured, key), ...lines].join("\n");
  };
  return { name: "config", usage: "[KEY [VALUE]]", summary: "Show the settings, or change one", run };
}

function list(configured: Configured, keys: SettingKey[]): string {
  const lines = keys.map((key) => {
    const origin = configured.origins[key];
    return `${assignment(configured, key)}${origin ? `  (${origin.name})` : ""}`;
  });
  return [
    ...lines,
    "",
    "/config KEY explains a setting, /config KEY VALUE saves it, and /config KEY default resets it.",
  ].join("\n");
}

function explain({ origins }: Configured, key: SettingKey): string[] {
  const setting = describeSetting(key);
  return [
    setting.description,
    `Takes:    ${setting.expected}`,
    `Default:  ${spell(setting.default)}`,
    `Variable: ${environmentName(key)}`,
    ...(origins[key] ? [`Set by:   ${origins[key].name}`] : []),
  ];
}

/** Applies and saves a typed value, and returns what the user should know about it. */
async function change(configured: Configured, key: SettingKey, text: string): Promise<string[]> {
  const setting = describeSetting(key);
  const value = /^(default|null)$/i.test(text) ? null : anchorPath(key, readValue(key, text), configured.cwd);
  const before = configured.origins[key];
  setSetting(configured, key, value ?? setting.default, { kind: "run", name: "/config" });
  try {
    const file = await saveSetting(configured, key, value);
    const returns = before && before.kind !== "run" && before.kind !== "flag" && before.name !== file;
    return [
      `Saved in ${file}.`,
      ...(returns ? [`${before.name} sets it too, and applies again at the next start.`] : []),
      ...(setting.live ? [] : ["It takes effect in a new session: start plank again."]),
    ];
  } catch (error) {
    return [`${describeError(error)}. The file is unchanged, and the value holds for this run only.`];
  }
}

function readValue(key: SettingKey, text: string): SettingValue {
  const setting = describeSetting(key);
  const parsed = setting.schema.safeParse(fromText(text));
  if (!parsed.success) {
    throw new UsageError(`${key} cannot be ${text}: expected ${setting.expected}.`);
  }
  const objection = setting.objection?.(parsed.data);
  if (objection !== undefined) {
    throw new UsageError(`${key} ${objection}`);
  }
  return parsed.data;
}

function assignment({ settings }: Configured, key: SettingKey): string {
  const isHidden = describeSetting(key).isSecret && settings[key] !== undefined;
  return `${key} = ${isHidden ? "(set, not shown)" : spell(settings[key])}`;
}

function spell(value: unknown): string {
  return value === undefined ? "(not set)" : JSON.stringify(value);
}
