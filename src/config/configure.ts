import type { Feature } from "../agent/feature.ts";
import { UsageError, describeError } from "../core/failure.ts";
import { parseRule } from "../safety/rules.ts";
import { type SettingView, configFeature } from "./command.ts";
import type { Configured, Place } from "./configured.ts";
import { environmentName, findKey, unknownSetting } from "./keys.ts";
import { type LoadedSettings, fromText, loadSettings } from "./layers.ts";
import { type SettingKey, describeSetting, settingKeys } from "./schema.ts";
import { anchorPath } from "./settings-file.ts";
import { createTrust } from "./trust.ts";

/** These make plank slow or forgetful, and nothing else on the screen would show why. */
const ANNOUNCED: SettingKey[] = [
  "engine.threads",
  "engine.backend",
  "engine.ctx",
  "engine.gpuLayers",
  "engine.cpuMoe",
];

/** The keys that are read afresh each time that they matter. */
const TAKES_EFFECT_AT_ONCE =
  /^((ui|sampling|safety|worktree|permissions|ask|tasks|web)\.|agent\.(maxSteps|guidance)$|index\.(retrieval|ranking|max)|tools\.(searchProject\w|syntaxCheck$)|lsp\.settleTimeoutMs$|engine\.(think|toolChoice|keepReasoning)$)/;

export async function wireSettings(place: Place): Promise<Configured> {
  const { home, projectRoot, commandLine, person, emit } = place;
  const warn = (text: string) => emit({ type: "notice", level: "warning", text });
  const { warnings, ...loaded } = await loadSettings({
    home,
    projectRoot,
    environment: process.env,
    flags: commandLine.settings,
    trust: createTrust({ home, person, trustAll: commandLine.has("trust-project"), warn }),
  });
  warnings.forEach(warn);
  for (const text of settingsInEffect(loaded)) {
    emit({ type: "notice", text });
  }
  return { ...place, ...loaded };
}

function settingsInEffect({ settings, origins }: Pick<LoadedSettings, "settings" | "origins">): string[] {
  const fromFiles = ANNOUNCED.filter((key) => origins[key]?.endsWith("settings.json"));
  return [...Map.groupBy(fromFiles, (key) => origins[key])].map(([file, keys]) => {
    const values = keys.map(
      (key) => `${key.replace("engine.", "")}=${JSON.stringify(settings[key]).replaceAll('"', "")}`,
    );
    return `settings in effect (${file}): ${values.join(", ")}`;
  });
}

export function wireConfigCommand(configured: Configured): Feature {
  const view = (key: SettingKey): SettingView => ({
    ...describeSetting(key),
    key,
    value: configured.settings[key],
    origin: configured.origins[key],
    variable: environmentName(key),
  });
  return configFeature({
    all: () => settingKeys.map(view),
    find: (name) => view(requireKey(name)),
    change: (name, text) => change(configured, requireKey(name), text),
  });
}

function requireKey(name: string): SettingKey {
  const key = findKey(name);
  if (key === undefined) {
    throw new UsageError(unknownSetting(name).replace("unknown", "Unknown"));
  }
  return key;
}

async function change(
  { settings, origins, home, cwd }: Configured,
  key: SettingKey,
  text: string,
): Promise<string[]> {
  const { saveSetting } = await import("./save.ts");
  const value = /^(default|null)$/i.test(text) ? null : anchorPath(key, readValue(key, text), cwd);
  const origin = origins[key];
  const remarks = TAKES_EFFECT_AT_ONCE.test(key)
    ? []
    : ["It takes effect in a new session: start plank again."];
  Object.assign(settings, { [key]: value ?? describeSetting(key).default });
  origins[key] = "/config";
  try {
    const file = saveSetting(home, key, value);
    origins[key] = value === null ? undefined : file;
    const overridden = ![undefined, file, "/config", "command line"].includes(origin);
    return [
      `Saved in ${file}.`,
      ...(overridden ? [`${origin} sets it too, and applies again at the next start.`] : []),
      ...remarks,
    ];
  } catch (error) {
    return [`${describeError(error)}. The file is unchanged, and the value holds for this run only.`];
  }
}

function readValue(key: SettingKey, text: string): unknown {
  const { schema, expected } = describeSetting(key);
  const parsed = schema.safeParse(fromText(text));
  if (!parsed.success) {
    throw new UsageError(`${key} cannot be ${text}: expected ${expected}.`);
  }
  for (const rule of key.startsWith("permissions.") ? (parsed.data as string[]) : []) {
    const result = parseRule(rule);
    if ("problem" in result) {
      throw new UsageError(`${key} cannot hold ${rule}: ${result.problem}`);
    }
  }
  return parsed.data;
}
