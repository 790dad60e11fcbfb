import { z } from "zod";
import type { ToolSpec } from "../../core/conversation.ts";
import { Failure } from "../../core/failure.ts";
import { estimateTokens } from "../../core/text.ts";
import { listToolNames } from "../../core/tool-text.ts";
import { type Tool, declareTool, defineTool, traitsOf } from "../../core/tool.ts";
import { matchesWildcard } from "../../core/wildcard.ts";
import { type Rule, parseRule } from "../../safety/rules.ts";
import { moreTool } from "../cap.ts";
import type { Feature, LateTools } from "../feature.ts";
import type { Host } from "../host.ts";
import type { Toolbox } from "./toolbox.ts";

const TOOL_SEARCH = declareTool("tool_search", { kind: "search", plumbing: true, keepsResult: true });

const USE_TOOL = declareTool("use_tool", { aliases: "call_tool", plumbing: true });

/** Room in a result for the lines that follow the declarations. */
const CLOSING_TOKENS = 100;

const FILLER = new Set(["a", "an", "and", "by", "for", "in", "it", "of", "or", "the", "to", "with"]);

/** Puts the features' tools in the box, with the two that reach the undeclared ones. */
export function fillToolbox(
  { settings }: Host,
  toolbox: Toolbox,
  features: Feature[],
  late: LateTools | undefined,
): void {
  if (!settings["tools.enabled"]) {
    return;
  }
  toolbox.builtIn.push(...features.flatMap((feature) => feature.tools ?? []), moreTool);
  toolbox.late = late;
  // Even when everything is declared, a server may bring a tool after the prefix is frozen.
  if (settings["tools.toolSearch"] || late !== undefined) {
    toolbox.builtIn.push(toolSearchTool(toolbox, settings), useTool);
  }
}

/** Whether an undeclared tool can work in this project and run. Undefined for one that depends on neither. */
export function toolWorks({ settings, person }: Host, { spec, works }: Tool): boolean | undefined {
  if (isDenied(settings, spec.name)) {
    return false;
  }
  return traitsOf(spec.name).subject === "host"
    ? person.present || needsNoConsent(settings, spec.name)
    : works?.();
}

function isDenied(settings: Host["settings"], name: string): boolean {
  return rulesFor(settings["permissions.deny"], name).some(({ pattern }) => pattern === undefined);
}

function needsNoConsent(settings: Host["settings"], name: string): boolean {
  const isWaived =
    settings["safety.approve"] === "yolo" || rulesFor(settings["permissions.allow"], name).length > 0;
  return isWaived || settings["web.consent"];
}

function rulesFor(texts: string[], name: string): Rule[] {
  return texts
    .map((text) => parseRule(text))
    .flatMap((rule) => ("tool" in rule && matchesWildcard(rule.tool, name.toLowerCase()) ? [rule] : []));
}

function toolSearchTool(toolbox: Toolbox, settings: Host["settings"]): Tool {
  return defineTool({
    name: TOOL_SEARCH,
    description: "Find more tools, and their arguments, by name or purpose.",
    core: true,
    args: z.object({ query: z.string(), limit: z.int().min(1).default(8) }),
    example: { query: "list files" },
    effects: () => [],
    async run({ query, limit }, { turn, signal, resultTokens }) {
      const isBuiltIn = toolbox.builtIn.some(({ spec }) => spec.name === query.trim());
      const awaited = isBuiltIn ? undefined : toolbox.late;
      const troubles = (await awaited?.beforeSearch(query, signal)) ?? [];
      const specs = toolbox
        .all()
        .map((tool) => tool.spec)
        .filter(({ name }) => toolbox.permits(turn, name) && !isDenied(settings, name));
      const ranked = rankTools(specs, query).slice(0, limit);
      if (ranked.length === 0) {
        return { text: [`No tool matches. The tools are: ${listNames(specs)}.`, ...troubles].join("\n") };
      }
      const found = fitting(ranked, resultTokens - CLOSING_TOKENS);
      toolbox.remember(turn.conversation, found);
      const rest = ranked.length > found.length ? [`Also: ${listNames(ranked.slice(found.length))}.`] : [];
      const lines = found.map((spec) => JSON.stringify(spec));
      return { text: [...lines, ...rest, ...troubles, "Call one with use_tool."].join("\n") };
    },
  });
}

/** A declaration that is cut in the middle is of no use, so only whole ones are given, and at least one. */
function fitting(specs: ToolSpec[], tokens: number): ToolSpec[] {
  let left = tokens;
  return specs.filter((spec, index) => (left -= estimateTokens(JSON.stringify(spec))) >= 0 || index === 0);
}

function listNames(specs: ToolSpec[]): string {
  return listToolNames(specs.map((spec) => spec.name));
}

/** The tools that share a word with `query`, best first. A word counts for more the rarer it is, and a whole name most. */
function rankTools(specs: ToolSpec[], query: string): ToolSpec[] {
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
  const named = query.split(/[^\w-]+/);
  for (const spec of specs.filter(
    ({ name }) => name === query.trim() || (name.includes("_") && named.includes(name)),
  )) {
    scores.set(spec, Number.MAX_SAFE_INTEGER);
  }
  return [...scores].sort((left, right) => right[1] - left[1]).map(([spec]) => spec);
}

function words(text: string): Set<string> {
  const spaced = text.replaceAll(/(\p{Ll})(\p{Lu})/gu, "$1 $2").toLowerCase();
  const all = spaced.match(/[\p{L}\p{N}]+/gu) ?? [];
  return new Set(all.filter((word) => !FILLER.has(word)).map((word) => word.replace(/(?<=...)s$/, "")));
}

/** Only a declaration: dispatch puts the named call in its place, so that the gate judges that one. */
export const useTool = defineTool({
  name: USE_TOOL,
  description: "Call a tool that is not declared here.",
  core: true,
  args: z.object({ name: z.string(), arguments: z.looseObject({}).optional() }),
  example: { name: "list", arguments: { path: "src" } },
  effects: () => [{ kind: "unknown" }],
  async run({ name }) {
    throw new Failure(`call ${name} directly.`);
  },
});
