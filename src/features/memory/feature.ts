import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import { projectFolder } from "../../config/layers.ts";
import { estimateTokens, plural } from "../../core/text.ts";
import { inMainCheckout } from "../../core/worktree.ts";
import { memoryCommands } from "./commands.ts";
import { inPrompt, promptLine, windowOf } from "./entries.ts";
import { memoryFiles } from "./files.ts";
import { ExtractionPass } from "./pass/pass.ts";
import { SpanQueue } from "./pass/span.ts";
import { MemoryStore } from "./store.ts";
import { forgetTool, rememberTool } from "./tools.ts";

const HEADING = "Memory from earlier sessions (id, date, type, fact):";

export function memoryFeature(host: Host): Feature[] {
  const { home, settings } = host;
  // Facts saved in a worktree would go when it is removed.
  const projectRoot = inMainCheckout(host.projectRoot);
  const store = new MemoryStore(home, memoryFiles(home, projectRoot, projectFolder(home, projectRoot)));
  return [
    {
      tools: settings["tools.remember"] ? [rememberTool(store), forgetTool(store)] : [],
      commands: memoryCommands(host, store),
      projectText: () => promptText(host, store),
    },
    new ExtractionPass(host, store, new SpanQueue(home, projectRoot)),
  ];
}

function promptText(host: Host, store: MemoryStore): string {
  const warn = (text: string) => host.emit({ type: "notice", level: "warning", text });
  const loaded = store.load();
  for (const problem of loaded.problems) {
    warn(`Memory was not loaded: ${problem}`);
  }
  const lines = inPrompt(host, loaded).map(promptLine);
  const text = lines.length > 0 ? [HEADING, ...lines].join("\n") : "";
  const tokens = estimateTokens(text);
  if (tokens > (windowOf(host) ?? Infinity) / 4) {
    warn(
      `Pinned entries make memory about ${plural(tokens, "token")}, over a quarter of the window. Trim them with /memory.`,
    );
  }
  return text;
}
