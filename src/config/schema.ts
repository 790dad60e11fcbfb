import { agentSettings } from "./sections/agent.ts";
import { codeGraphSettings } from "./sections/code-graph.ts";
import { contextSettings } from "./sections/context.ts";
import { diagnosticsSettings } from "./sections/diagnostics.ts";
import { documentsSettings } from "./sections/documents.ts";
import { embeddingSettings } from "./sections/embeddings.ts";
import { engineSettings } from "./sections/engine.ts";
import { imagesSettings } from "./sections/images.ts";
import { mcpSettings } from "./sections/mcp.ts";
import { memorySettings } from "./sections/memory.ts";
import { planningSettings } from "./sections/planning.ts";
import { indexSettings } from "./sections/project-index.ts";
import { providerSettings } from "./sections/provider.ts";
import { safetySettings } from "./sections/safety.ts";
import { shellSettings } from "./sections/shell.ts";
import { skillsSettings } from "./sections/skills.ts";
import { subagentSettings } from "./sections/subagents.ts";
import { uiSettings } from "./sections/ui.ts";
import { undoSettings } from "./sections/undo.ts";
import { webSettings } from "./sections/web.ts";
import { worktreeSettings } from "./sections/worktrees.ts";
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
