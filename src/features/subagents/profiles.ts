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

/** They only reach other tools and earlier results, so no list needs to name them. */
export const PLUMBING = ["more", "tool_search", "use_tool"];
export const DELEGATION =
  "agent fanout list_agents wait_agent send_input close_agent adversarial_verify".split(" ");
/** These change the session that the user is in. The worktree tools refuse a subagent themselves. */
export const MAIN_ONLY = ["EnterPlanMode", "ExitPlanMode"];

const READING =
  "read list glob search search_project code_graph_query lsp_diagnostics view_image skill web_search visit_page mcp_list_resources mcp_read_resource";
const RUNNING = "bash bash_status bash_stop run_python";
const EDITING = "write edit delete apply_patch";

export function listed(patterns: string[], tool: string): boolean {
  return patterns.some((pattern) => matchesWildcard(pattern, tool));
}

function profile(name: string, tools: string[], instructions: string): Definition {
  const names = tools.join(" ").split(" ");
  return { name, description: instructions, instructions, permits: (tool) => names.includes(tool) };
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
