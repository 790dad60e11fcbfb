import type { Feature } from "../agent/feature.ts";

export interface SettingView {
  key: string;
  value: unknown;
  default: unknown;
  /** Where the value comes from, unless it is the default. */
  origin: string | undefined;
  description: string;
  expected: string;
  variable: string;
}

export interface ConfigParts {
  all(): SettingView[];
  /** Throws a `Failure` that suggests the nearest key. */
  find(name: string): SettingView;
  /** Applies and saves a typed value, and returns what the user should know about it. */
  change(name: string, text: string): Promise<string[]>;
}

export function configFeature(parts: ConfigParts): Feature {
  const run = async (argument: string) => {
    const [, name = "", text = ""] = /^([^\s=]*)\s*=?\s*(.*)$/s.exec(argument.trim()) ?? [];
    const section = parts.all().filter(({ key }) => name === "" || key.startsWith(`${name.toLowerCase()}.`));
    if (text !== "") {
      const remarks = await parts.change(name, text);
      return [assignment(parts.find(name)), ...remarks].join("\n");
    }
    return section.length > 0 ? list(section) : explain(parts.find(name));
  };
  return {
    commands: [{ name: "config", usage: "[KEY [VALUE]]", summary: "Show the settings, or change one", run }],
  };
}

function list(settings: SettingView[]): string {
  const lines = settings.map(
    (setting) => `${assignment(setting)}${setting.origin ? `  (${setting.origin})` : ""}`,
  );
  return [
    ...lines,
    "",
    "/config KEY explains a setting, /config KEY VALUE saves it, and /config KEY default resets it.",
  ].join("\n");
}

function explain(setting: SettingView): string {
  return [
    assignment(setting),
    setting.description,
    `Takes:    ${setting.expected}`,
    `Default:  ${spell(setting.default)}`,
    `Variable: ${setting.variable}`,
    ...(setting.origin ? [`Set by:   ${setting.origin}`] : []),
  ].join("\n");
}

function assignment({ key, value }: SettingView): string {
  return `${key} = ${spell(value)}`;
}

function spell(value: unknown): string {
  return value === undefined ? "(not set)" : JSON.stringify(value);
}
