import { z } from "zod";
import type { ToolSpec } from "../../core/conversation.ts";
import type { Turn } from "../../core/feature.ts";
import { type Tool, defineTool } from "../../core/tool.ts";

export function toolSearchTool(catalogue: (turn: Turn) => ToolSpec[]): Tool {
  return defineTool({
    name: "tool_search",
    description: "Find more tools, and their arguments, by name or purpose.",
    core: true,
    args: z.object({ query: z.string(), limit: z.int().min(1).default(8) }),
    example: { query: "list files" },
    effects: () => [],
    async run({ query, limit }, { turn }) {
      const specs = catalogue(turn);
      const found = rankTools(specs, query).slice(0, limit);
      if (found.length === 0) {
        return { text: `No tool matches. The tools are: ${specs.map((spec) => spec.name).join(", ")}.` };
      }
      const lines = found.map((spec) => JSON.stringify(spec));
      return { text: [...lines, "Call one with use_tool."].join("\n") };
    },
  });
}

/** The tools that share a word with `query`, best first. A word counts for more the rarer it is. */
export function rankTools(specs: ToolSpec[], query: string): ToolSpec[] {
  const documents = specs.map((spec) => ({ spec, name: words(spec.name), rest: words(spec.description) }));
  const scores = new Map<ToolSpec, number>();
  for (const word of words(query)) {
    const matches = documents.filter(({ name, rest }) => name.has(word) || rest.has(word));
    const rarity = Math.log(1 + specs.length / matches.length);
    for (const { spec, name } of matches) {
      const weight = name.has(word) ? 2 + 2 / name.size : 1;
      scores.set(spec, (scores.get(spec) ?? 0) + weight * rarity);
    }
  }
  return [...scores].sort((left, right) => right[1] - left[1]).map(([spec]) => spec);
}

const FILLER = new Set(["a", "an", "and", "by", "for", "in", "it", "of", "or", "the", "to", "with"]);

function words(text: string): Set<string> {
  const spaced = text.replaceAll(/(\p{Ll})(\p{Lu})/gu, "$1 $2").toLowerCase();
  const all = spaced.match(/[\p{L}\p{N}]+/gu) ?? [];
  return new Set(all.filter((word) => !FILLER.has(word)).map((word) => word.replace(/(?<=...)s$/, "")));
}
