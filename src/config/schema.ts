import { contextSettings } from "../agent/context-settings.ts";
import { agentSettings } from "../agent/settings.ts";
import { providerSettings } from "../engine/provider-settings.ts";
import { engineSettings } from "../engine/settings.ts";
import { codeGraphSettings } from "../features/checks/settings.ts";
import { embeddingSettings } from "../features/code-search/embedding-settings.ts";
import { indexSettings } from "../features/code-search/settings.ts";
import { diagnosticsSettings } from "../features/diagnostics/settings.ts";
import { imagesSettings } from "../features/documents/images/settings.ts";
import { documentsSettings } from "../features/documents/settings.ts";
import { mcpSettings } from "../features/mcp/settings.ts";
import { memorySettings } from "../features/memory/settings.ts";
import { planningSettings } from "../features/planning/settings.ts";
import { shellSettings } from "../features/shell/settings.ts";
import { skillsSettings } from "../features/skills/settings.ts";
import { subagentSettings } from "../features/subagents/settings.ts";
import { undoSettings } from "../features/undo/settings.ts";
import { webSettings } from "../features/web/settings.ts";
import { worktreeSettings } from "../features/worktrees/settings.ts";
import { safetySettings } from "../safety/settings.ts";
import { uiSettings } from "../ui/settings.ts";
import type { Setting } from "./setting.ts";

const schema = {
  ...engineSettings,
  ...providerSettings,
  ...agentSettings,
  ...planningSettings,
  ...subagentSettings,
  ...worktreeSettings,
  ...contextSettings,
  ...memorySettings,
  ...undoSettings,
  ...shellSettings,
  ...indexSettings,
  ...embeddingSettings,
  ...codeGraphSettings,
  ...diagnosticsSettings,
  ...documentsSettings,
  ...imagesSettings,
  ...webSettings,
  ...mcpSettings,
  ...skillsSettings,
  ...safetySettings,
  ...uiSettings,
};

export type SettingKey = keyof typeof schema;

/** Every key with its value in force. A slash command may change one for the rest of the run. */
export type Settings = { [Key in SettingKey]: (typeof schema)[Key]["default"] };

export const settingKeys = Object.keys(schema) as SettingKey[];

export function describeSetting(key: SettingKey): Setting<unknown> {
  return schema[key];
}

export function defaultSettings(): Settings {
  return Object.fromEntries(settingKeys.map((key) => [key, schema[key].default])) as Settings;
}
