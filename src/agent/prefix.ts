import type { Prefix, ToolSpec } from "../core/conversation.ts";
import { propertiesOf, requiredOf } from "../core/json-schema.ts";
import { briefSignature } from "../core/tool-text.ts";
import { type Tool, traitsOf } from "../core/tool.ts";
import { findShell } from "../platform/environment.ts";
import type { Feature } from "./feature.ts";
import type { Host } from "./host.ts";
import fullPrompt from "./prompts/full.md" with { type: "text" };
import shortPrompt from "./prompts/short.md" with { type: "text" };
import { isGuided, wantsShortPrompt } from "./request.ts";
import { toolWorks } from "./tools/discovery.ts";
import type { Toolbox } from "./tools/toolbox.ts";

const OVERVIEW = /^<project>\n[^]*?\n<\/project>$/m;

/** A UI may ask for the session before the model is known, so a prefix that no model has answered yet is fitted again. */
export function prefixBuilder(
  host: Host,
  toolbox: Toolbox,
  overview: () => string[],
): { fresh: () => Prefix; feature: Feature } {
  const builtFor = new WeakMap<Prefix, string>();
  const modelTraits = () => {
    const tools = toolbox.exposed(toolbox.builtIn).map((tool) => [tool.spec.name, toolbox.isRevealed(tool)]);
    const viewer = toolbox.builtIn.find(({ spec }) => spec.name === "view_image");
    return [wantsShortPrompt(host), isGuided(host), viewer && toolWorks(host, viewer), ...tools].join();
  };
  const declareAll = !host.settings["tools.toolSearch"];
  const fresh = () => {
    const prefix = buildPrefix(host, toolbox, declareAll, overview);
    builtFor.set(prefix, modelTraits());
    return prefix;
  };
  const refit = (conversation = host.conversation()) => {
    const traits = builtFor.get(conversation.prefix());
    const isStale = traits !== undefined && traits !== modelTraits();
    if (isStale && !conversation.messages().some(({ type }) => type === "assistant")) {
      conversation.rebuild("model", [...conversation.messages()], fresh());
    }
  };
  return { fresh, feature: { observe: ({ type }) => (type === "session" ? refit() : undefined) } };
}

/**
 * The system text and the declared tools are cached on disk once for all projects, so whatever varies
 * with the project or the run goes in `project`.
 */
function buildPrefix(host: Host, toolbox: Toolbox, declareAll: boolean, describe: () => string[]): Prefix {
  const { features } = host.agent;
  // Which late tools have come by now is chance, and the prefix must not depend on it.
  const tools = declareAll ? toolbox.all() : toolbox.exposed(toolbox.builtIn);
  const declared = tools.filter((tool) => declareAll || tool.core || toolbox.isRevealed(tool));
  const others = tools.filter((tool) => !declared.includes(tool));
  const isShort = wantsShortPrompt(host) || tools.length === 0;
  const { instructions, index, overview } = isShort
    ? shortParts(others)
    : fullParts(others, host, describe());
  const specs = declared.map(({ spec, simpleSpec = spec }) => (isShort ? simpleSpec : spec));
  const featureText = tools.length > 0 ? features.map((feature) => feature.systemText) : [];
  const added = host.commandLine.value("append-system-prompt");
  return {
    system: joinParts([host.commandLine.value("system") ?? instructions, ...featureText, index, added], "\n"),
    tools: isGuided(host) ? specs.map(withRequiredOnly) : specs,
    project: joinParts([...features.map((feature) => feature.projectText?.()), overview], "\n\n"),
  };
}

/** A very small model makes up a value for every argument that it knows of. A result names the others when one is needed. */
function withRequiredOnly(spec: ToolSpec): ToolSpec {
  const { name, parameters } = spec;
  const required = Object.entries(propertiesOf(parameters)).filter(([key]) =>
    requiredOf(parameters).includes(key),
  );
  const isPlain = traitsOf(name).kind !== undefined && required.length > 0;
  return isPlain
    ? { ...spec, parameters: { ...parameters, properties: Object.fromEntries(required) } }
    : spec;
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

/** For a very small model or window: few instructions, and other tools by name alone. */
function shortParts(others: Tool[]): Parts {
  const names = others.map((tool) => tool.spec.name).join(", ");
  return { instructions: shortPrompt, index: names && `More tools, through use_tool: ${names}.` };
}

function fullParts(others: Tool[], host: Host, overview: string[]): Parts {
  const index = (heading: string, works: true | undefined) => {
    const listed = others.filter((tool) => toolWorks(host, tool) === works);
    return listed.length > 0 ? [heading, ...listed.map(({ spec }) => briefSignature(spec))] : [];
  };
  const here = [...overview, ...index("Also through use_tool:", true)];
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
