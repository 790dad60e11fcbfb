import { nearestWord } from "../core/text.ts";
import { toolPattern } from "../core/tool-list.ts";
import { matchesWildcard } from "../core/wildcard.ts";
import { hostOfPattern } from "./hosts.ts";

export interface Rule {
  /** As the user wrote it. */
  text: string;
  /** Lower case. It may hold `*`. */
  tool: string;
  pattern: string | undefined;
}

export interface Rules {
  allow: Rule[];
  ask: Rule[];
  deny: Rule[];
}

const TOOL_NAMES =
  `read more write edit delete apply_patch list glob search bash bash_status bash_stop run_python
  view_image web_search visit_page task ask enterplanmode exitplanmode enterworktree exitworktree agent fanout
  list_agents wait_agent send_input close_agent adversarial_verify remember forget skill search_project
  code_graph_query lsp_diagnostics mcp_list_resources mcp_read_resource tool_search`.split(/\s+/);

const WEB_TOOLS = ["visit_page", "web_search"];

/** Their calls have no path, command or host that a pattern could fit. */
const TOOLS_WITHOUT_SUBJECT = `more bash_status task ask enterplanmode exitplanmode agent fanout list_agents
  wait_agent send_input close_agent adversarial_verify skill mcp_list_resources mcp_read_resource
  tool_search`.split(/\s+/);

/** What other agents call the same tools, for rules that are carried over. */
const OTHER_NAMES = new Map([
  ["Task", "agent"],
  ["shell", "bash"],
  ["read_file", "read"],
  ["write_file", "write"],
  ["search_replace", "edit"],
  ["grep", "search"],
  ["web_fetch", "visit_page"],
  ["webfetch", "visit_page"],
  ["websearch", "web_search"],
]);

/** Reads `tool` or `tool(pattern)`, or says what is wrong with it. */
export function parseRule(text: string): Rule | { problem: string } {
  const [, name, inner] = /^([\w*.-]+)\s*(?:\((.*)\))?$/s.exec(text.trim()) ?? [];
  if (name === undefined || inner?.trim() === "") {
    return { problem: "expected TOOL or TOOL(PATTERN), such as bash(git push*)" };
  }
  const tool = OTHER_NAMES.get(name) ?? OTHER_NAMES.get(name.toLowerCase()) ?? name.toLowerCase();
  const isMcp = tool.startsWith("mcp__");
  if (!TOOL_NAMES.includes(tool) && !isMcp && !tool.includes("*")) {
    const nearest = nearestWord(tool, TOOL_NAMES);
    return { problem: `there is no tool ${name}${nearest ? `; did you mean ${nearest}?` : ""}` };
  }
  const isWeb = namesOnly(tool, WEB_TOOLS);
  const pattern = inner === undefined || inner.trim() === "*" ? undefined : tidy(inner, isWeb);
  if (pattern !== undefined && (isMcp || namesOnly(tool, TOOLS_WITHOUT_SUBJECT))) {
    return { problem: `a rule for ${isMcp ? "an MCP tool" : name} takes no pattern` };
  }
  if (pattern !== undefined && isWeb && hostOfPattern(pattern) === undefined) {
    return { problem: `expected a host with no port or path, such as ${name}(example.com)` };
  }
  return { text, tool: toolPattern(tool), pattern };
}

function namesOnly(tool: string, group: string[]): boolean {
  const named = TOOL_NAMES.filter((name) => matchesWildcard(tool, name));
  return named.length > 0 && named.every((name) => group.includes(name));
}

/** A final `:*` means any arguments after a command, and any port after a host. */
function tidy(pattern: string, isHost: boolean): string {
  return pattern
    .trim()
    .replace(/^(["'])([^"']*)\1$/, "$2")
    .replace(/^domain:/, "")
    .replace(/:\*$/, isHost ? "" : "*");
}

export interface RuleProblem {
  list: keyof Rules;
  text: string;
}

export function parseRules(lists: Record<keyof Rules, string[]>): { rules: Rules; problems: RuleProblem[] } {
  const rules: Rules = { allow: [], ask: [], deny: [] };
  const problems: RuleProblem[] = [];
  for (const list of ["allow", "ask", "deny"] as const) {
    for (const text of lists[list]) {
      const rule = parseRule(text);
      if ("problem" in rule) {
        problems.push({ list, text: `permissions.${list} has ${JSON.stringify(text)}: ${rule.problem}` });
      } else {
        rules[list].push(rule);
      }
    }
  }
  return { rules, problems };
}
