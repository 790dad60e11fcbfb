import { agentSettings, contextSettings } from "../agent/settings.ts";
import { type ValuesOf, useSchema } from "../config/schema.ts";
import { checkSettings } from "../features/check/settings.ts";
import { codeSearchSettings } from "../features/code-search/settings.ts";
import { diagnosticsSettings } from "../features/diagnostics/settings.ts";
import { documentsSettings } from "../features/documents/settings.ts";
import { hooksSettings } from "../features/hooks/settings.ts";
import { instructionsSettings } from "../features/instructions/settings.ts";
import { mcpSettings } from "../features/mcp/settings.ts";
import { memorySettings } from "../features/memory/settings.ts";
import { modelsSettings } from "../features/models/settings.ts";
import { planningSettings } from "../features/planning/settings.ts";
import { shellSettings } from "../features/shell/settings.ts";
import { skillsSettings } from "../features/skills/settings.ts";
import { subagentSettings } from "../features/subagents/settings.ts";
import { syntaxErrorsSettings } from "../features/syntax-errors/settings.ts";
import { undoSettings } from "../features/undo/settings.ts";
import { webSettings } from "../features/web/settings.ts";
import { worktreeSettings } from "../features/worktrees/settings.ts";
import { safetySettings } from "../safety/settings.ts";
import { uiSettings } from "../ui/settings.ts";

/** In the order that `/config` lists them. */
const schema = {
  ...modelsSettings,
  ...agentSettings,
  ...planningSettings,
  ...subagentSettings,
  ...worktreeSettings,
  ...contextSettings,
  ...instructionsSettings,
  ...memorySettings,
  ...undoSettings,
  ...checkSettings,
  ...shellSettings,
  ...codeSearchSettings,
  ...syntaxErrorsSettings,
  ...diagnosticsSettings,
  ...documentsSettings,
  ...webSettings,
  ...mcpSettings,
  ...skillsSettings,
  ...hooksSettings,
  ...safetySettings,
  ...uiSettings,
};

declare module "../config/schema.ts" {
  interface Settings extends ValuesOf<typeof schema> {}
}

useSchema(schema);
