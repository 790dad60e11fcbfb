import type { Prefix } from "../core/conversation.ts";
import type { Feature } from "../core/feature.ts";
import type { Tool } from "../core/tool.ts";
import systemPrompt from "./prompts/system.md" with { type: "text" };

export interface PrefixSources {
  features: Feature[];
  tools: Tool[];
  declareAll: boolean;
  /** Replaces plank's own instructions. */
  system: string | undefined;
}

export function buildPrefix({ features, tools, declareAll, system }: PrefixSources): Prefix {
  const declared = tools.filter((tool) => declareAll || tool.core);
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
