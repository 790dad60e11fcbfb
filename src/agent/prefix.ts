import type { Prefix } from "../core/conversation.ts";
import { briefSignature } from "../core/signature.ts";
import type { Tool } from "../core/tool.ts";
import { findShell } from "../platform/environment.ts";
import type { Feature } from "./feature.ts";
import fullPrompt from "./prompts/full.md" with { type: "text" };
import shortPrompt from "./prompts/short.md" with { type: "text" };
import type { Toolbox } from "./tools/toolbox.ts";

const OVERVIEW = /^<project>\n[^]*?\n<\/project>$/m;

export interface PrefixSources {
  features: Feature[];
  toolbox: Toolbox;
  declareAll: boolean;
  /** Replaces plank's own instructions. */
  system: string | undefined;
  /** For a very small model or window: few instructions, simple declarations, and other tools by name alone. */
  isShort: boolean;
  /** Whether a tool can work in this project and run. Undefined for one that depends on neither. */
  works(tool: Tool): boolean | undefined;
  /** Lines about the working folder. */
  overview(): string[];
}

/**
 * The system text and the declared tools are cached on disk once for all projects, so whatever varies
 * with the project or the run goes in `project`.
 */
export function buildPrefix(sources: PrefixSources): Prefix {
  const { features, toolbox, declareAll } = sources;
  // Which late tools have come by now is chance, and the prefix must not depend on it.
  const tools = declareAll ? toolbox.all() : toolbox.exposed(toolbox.builtIn);
  const declared = tools.filter((tool) => declareAll || tool.core || toolbox.isRevealed(tool));
  const others = tools.filter((tool) => !declared.includes(tool));
  const isShort = sources.isShort || tools.length === 0;
  const { instructions, index, overview } = isShort ? shortParts(others) : fullParts(others, sources);
  const featureText = tools.length > 0 ? features.map((feature) => feature.systemText) : [];
  return {
    system: joinParts([sources.system ?? instructions, ...featureText, index], "\n"),
    tools: declared.map(({ spec, simpleSpec = spec }) => (isShort ? simpleSpec : spec)),
    project: joinParts([...features.map((feature) => feature.projectText?.()), overview], "\n\n"),
  };
}

/** Whether a system text opens with plank's instructions, and not with the user's `-sys`. */
export function hasOwnInstructions(system: string): boolean {
  return [shortPrompt, fullPrompt].some((prompt) => system.startsWith(prompt.trim()));
}

export function splitOverview(project: string): { overview: string; rest: string } {
  return { overview: OVERVIEW.exec(project)?.[0] ?? "", rest: project.replace(OVERVIEW, "").trim() };
}

export function describeSystem(platform: string, shell: string): string {
  const name = shell.endsWith("/bash") ? "bash" : "POSIX sh";
  const input = "Commands get no terminal or input.";
  if (platform !== "darwin") {
    return `System: Linux, ${name}. ${input}`;
  }
  // Apple has shipped no later bash. One from Homebrew lies elsewhere.
  const version = shell === "/bin/bash" ? " 3.2 (no associative arrays or mapfile)" : "";
  return `System: macOS, ${name}${version}, BSD tools (sed -i '', no grep -P, no timeout). ${input}`;
}

interface Parts {
  instructions: string;
  index?: string;
  overview?: string;
}

function shortParts(others: Tool[]): Parts {
  const names = others.map((tool) => tool.spec.name).join(", ");
  return { instructions: shortPrompt, index: names && `More tools, through use_tool: ${names}.` };
}

function fullParts(others: Tool[], sources: PrefixSources): Parts {
  const index = (heading: string, works: true | undefined) => {
    const listed = others.filter((tool) => sources.works(tool) === works);
    return listed.length > 0 ? [heading, ...listed.map(({ spec }) => briefSignature(spec))] : [];
  };
  const here = [...sources.overview(), ...index("Also through use_tool:", true)];
  return {
    instructions: `${fullPrompt}${describeSystem(process.platform, findShell())}`,
    index: index("More tools, through use_tool (tool_search gives details):", undefined).join("\n"),
    overview: here.length > 0 ? ["<project>", ...here, "</project>"].join("\n") : undefined,
  };
}

function joinParts(parts: (string | undefined)[], separator: string): string {
  return parts
    .map((part) => part?.trim())
    .filter(Boolean)
    .join(separator);
}
