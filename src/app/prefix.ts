import type { Prefix } from "../core/conversation.ts";
import type { Feature } from "../core/feature.ts";
import type { Toolbox } from "../tools/discovery/toolbox.ts";
import systemPrompt from "./prompts/system.md" with { type: "text" };

export interface PrefixSources {
  features: Feature[];
  toolbox: Toolbox;
  declareAll: boolean;
  /** Replaces plank's own instructions. */
  system: string | undefined;
}

export function buildPrefix({ features, toolbox, declareAll, system }: PrefixSources): Prefix {
  // Which late tools have come by now is chance, and the prefix must not depend on it.
  const tools = declareAll ? toolbox.all() : toolbox.exposed(toolbox.builtIn);
  const declared = tools.filter((tool) => declareAll || tool.core || toolbox.isRevealed(tool));
  const others = tools.filter((tool) => !declared.includes(tool)).map((tool) => tool.spec.name);
  const index = others.length > 0 ? `More tools, through use_tool: ${others.join(", ")}.` : undefined;
  const featureText = tools.length > 0 ? features.map((feature) => feature.systemText) : [];
  return {
    system: joinParts([system ?? systemPrompt, ...featureText, index], "\n"),
    tools: declared.map((tool) => tool.spec),
    project: joinParts(
      features.map((feature) => feature.projectText?.()),
      "\n\n",
    ),
  };
}

function joinParts(parts: (string | undefined)[], separator: string): string {
  return parts
    .map((part) => part?.trim())
    .filter(Boolean)
    .join(separator);
}
