import type { Feature } from "../../agent/feature.ts";
import { estimateTokens, plural } from "../../core/text.ts";
import { promptLine, withinBudgets } from "./budget.ts";
import { type CommandParts, memoryCommands } from "./commands.ts";
import { forgetTool, rememberTool } from "./tools.ts";

export interface MemoryParts extends CommandParts {
  offerTools: boolean;
  window: () => number | undefined;
}

const HEADING = "Memory from earlier sessions (id, date, type, fact):";

/** The memory files as prompt text, tools and commands. */
export function memoryFeature(parts: MemoryParts): Feature {
  const { store } = parts;
  return {
    tools: parts.offerTools ? [rememberTool(store), forgetTool(store)] : [],
    commands: memoryCommands(parts),
    projectText: () => promptText(parts),
  };
}

function promptText({ store, budgets, window, emit }: MemoryParts): string {
  const warn = (text: string) => emit({ type: "notice", level: "warning", text });
  const { entries, counters, problems } = store.load();
  for (const problem of problems) {
    warn(`Memory was not loaded: ${problem}`);
  }
  const lines = withinBudgets(entries, counters, budgets()).map(promptLine);
  const text = lines.length > 0 ? [HEADING, ...lines].join("\n") : "";
  const tokens = estimateTokens(text);
  if (tokens > (window() ?? Infinity) / 4) {
    warn(
      `Pinned entries make memory about ${plural(tokens, "token")}, over a quarter of the window. Trim them with /memory.`,
    );
  }
  return text;
}
