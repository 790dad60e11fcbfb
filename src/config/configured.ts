import type { Emit } from "../core/events.ts";
import type { ServerEntry } from "../core/mcp-server.ts";
import type { Person } from "../core/person.ts";
import type { Worktree } from "../core/worktree.ts";
import { type LoadedSettings, loadSettings } from "./layers.ts";
import type { SettingKey, Settings } from "./schema.ts";
import type { SettingsStore } from "./store.ts";
import { createTrust } from "./trust.ts";

export interface CommandLine {
  /** The subcommand and its arguments. */
  words: string[];
  /** The words that open the REPL, when they name no subcommand. */
  firstPrompt?: string;
  /** The value of a flag, by its name without dashes. */
  value(name: string): string | undefined;
  has(name: string): boolean;
  settings: Partial<Settings>;
  /** Each `--add-dir`, as an absolute path. */
  addedFolders: string[];
}

/** Where plank runs and who it talks to. */
export interface Place {
  commandLine: CommandLine;
  home: string;
  /** Both are real paths. `cwd` is where the run begins; `Host.folder` is where the main agent works now. */
  cwd: string;
  projectRoot: string;
  /** Set when a worktree is the project. `from` is the folder that plank was started in. */
  launch?: { from: string; worktree: Worktree };
  emit: Emit;
  person: Person;
  /** From an editor. */
  mcpServers?: ServerEntry[];
}

export interface Configured extends Place, Omit<LoadedSettings, "warnings"> {
  warn: (text: string) => void;
  /** Base URLs that only a session's log has named. No key is sent to them. */
  keylessAddresses?: Set<string | undefined>;
  /** The base URL that plank started with, which `provider.headers` were set for. */
  firstAddress?: string;
}

/** These make plank slow or forgetful, and nothing else on the screen would show why. */
const ANNOUNCED: SettingKey[] = [
  "engine.threads",
  "engine.backend",
  "engine.ctx",
  "engine.gpuLayers",
  "engine.cpuMoe",
];

/** Loads the settings for a place, and tells the user what is wrong or unusual in them. */
export async function configure(place: Place): Promise<Configured> {
  const { home, projectRoot, commandLine, person, emit } = place;
  const warn = (text: string) => emit({ type: "notice", level: "warning", text });
  const { warnings, ...loaded } = await loadSettings({
    home,
    projectRoot,
    environment: process.env,
    flags: commandLine.settings,
    trust: createTrust({ home, person, warn }, commandLine.has("trust-project")),
  });
  warnings.forEach(warn);
  for (const text of settingsInEffect(loaded)) {
    emit({ type: "notice", text });
  }
  return { ...place, ...loaded, warn, firstAddress: loaded.settings["provider.baseUrl"] };
}

function settingsInEffect({ settings, origins }: SettingsStore): string[] {
  const fromFiles = ANNOUNCED.filter(
    (key) => origins[key]?.kind === "user" || origins[key]?.kind === "project",
  );
  return [...Map.groupBy(fromFiles, (key) => origins[key]?.name)].map(([file, keys]) => {
    const values = keys.map(
      (key) => `${key.replace("engine.", "")}=${JSON.stringify(settings[key]).replaceAll('"', "")}`,
    );
    return `settings in effect (${file}): ${values.join(", ")}`;
  });
}
