import { type ToolTraits, traitsOf } from "../../core/tool.ts";
import { matchesWildcard } from "../../core/wildcard.ts";

/** A kind of subagent: a built-in profile, or a file that a user wrote. */
export interface Definition {
  name: string;
  description: string;
  instructions: string;
  permits(tool: string): boolean;
  model?: string;
  isolated?: boolean;
  maxSteps?: number;
  /** It takes no messages. */
  alone?: boolean;
}

type Kinds = ToolTraits["kind"][];

const READING: Kinds = ["read", "search", "fetch", "lookup"];
const RUNNING: Kinds = ["execute"];
const EDITING: Kinds = ["edit", "delete"];

export function listed(patterns: string[], tool: string): boolean {
  return patterns.some((pattern) => matchesWildcard(pattern, tool));
}

function profile(name: string, kinds: Kinds[], instructions: string): Definition {
  const permits = (tool: string) => kinds.flat().includes(traitsOf(tool).kind);
  return { name, description: instructions, instructions, permits };
}

export const GENERAL: Definition = {
  name: "general",
  description: "",
  instructions: "",
  permits: () => true,
};

export const SKEPTIC: Definition = { ...profile("skeptic", [READING, RUNNING], ""), alone: true };

export const PROFILES = [
  profile("explore", [READING], "Find things out by reading. Report facts, with paths and line numbers."),
  profile("edit", [READING, EDITING, RUNNING], "Make the change and check it. Report what you changed."),
  profile("reviewer", [READING], "Read for faults. Report each with its path and line, the worst first."),
  profile(
    "tester",
    [READING, RUNNING],
    "Run checks and edit no file. Report the commands and their results.",
  ),
];
