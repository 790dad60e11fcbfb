import type { ToolSpec } from "../../core/conversation.ts";
import { type Tool, traitsOf } from "../../core/tool.ts";

/** Spelt exactly so, another agent's name for one tool that would otherwise fold into another's. */
const FALSE_FRIENDS = new Map([["Task", "agent"]]);

/** The words of a gpt-oss header, which servers let into the name. */
const HEADER_WORDS = "assistant|commentary|analysis|final|json|code";

/** Ignores case, and what separates words. */
export function fold(name: string): string {
  return name.toLowerCase().replaceAll(/[\s._-]/g, "");
}

/** The one tool that `written` can mean. A real name always wins over an alias. */
export function findToolSpec(written: string, specs: ToolSpec[]): ToolSpec | undefined {
  for (const name of spellings(written)) {
    const exact = specs.find((spec) => spec.name === (FALSE_FRIENDS.get(name) ?? name));
    const folded = specs.filter((spec) => fold(spec.name) === fold(name));
    if (exact !== undefined || folded.length > 0) {
      return exact ?? (folded.length === 1 ? folded[0] : undefined);
    }
    const aliased = specs.find((spec) => isAlias(name, spec.name));
    if (aliased !== undefined) {
      return aliased;
    }
  }
  return undefined;
}

/** plank's name for a tool as someone wrote it, if there is such a tool. */
export type FindTool = (written: string) => string | undefined;

export function findToolName(written: string, tools: readonly Tool[]): string | undefined {
  const specs = tools.map(({ spec }) => spec);
  return findToolSpec(written, specs)?.name;
}

function isAlias(name: string, tool: string): boolean {
  return traitsOf(tool).aliases?.split(" ").map(fold).includes(fold(name)) ?? false;
}

/** From the name as written to the name with all framing gone. */
function spellings(written: string): string[] {
  const words = written
    .split(/<\|\w*\|?>|\bto=|[\s"'`()]/)
    .filter((word) => !new RegExp(`^(?:${HEADER_WORDS})?$`).test(word));
  const [word] = words;
  if (word === undefined || words.length > 1) {
    return [written];
  }
  const bare = word.replace(/^(?:functions?|tools?|default_api|repo_browser|call)[.:/]/, "");
  return [written, bare, bare.replace(new RegExp(`(?:${HEADER_WORDS})+$`), "")];
}
