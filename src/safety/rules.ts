import { nearestWord } from "../core/text.ts";
import { toolPattern } from "../core/tool-text.ts";
import { type ToolTraits, declaredTools } from "../core/tool.ts";
import { matchesWildcard } from "../core/wildcard.ts";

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

/** Reads `tool` or `tool(pattern)`, or says what is wrong with it. */
export function parseRule(text: string): Rule | { problem: string } {
  const [, name, inner] = /^([\w*.-]+)\s*(?:\((.*)\))?$/s.exec(plainSpaces(text).trim()) ?? [];
  if (name === undefined || inner?.trim() === "") {
    return { problem: "expected TOOL or TOOL(PATTERN), such as bash(git push*)" };
  }
  if (/^[^(]*\)[\s,]*\w+\(/.test(inner ?? "")) {
    return { problem: "expected one rule; give each as an item of its own" };
  }
  const tool = toolCalled(name) ?? toolCalled(name.toLowerCase()) ?? name.toLowerCase();
  const names = nameable().map((known) => known.name);
  const isMcp = tool.startsWith("mcp__");
  if (!names.includes(tool) && !isMcp && !tool.includes("*")) {
    const nearest = nearestWord(tool, names);
    return { problem: `there is no tool ${name}${nearest ? `; did you mean ${nearest}?` : ""}` };
  }
  const isWeb = namesOnly(tool, "host");
  const pattern = inner === undefined || inner.trim() === "*" ? undefined : tidy(inner, isWeb);
  if (pattern !== undefined && (isMcp || namesOnly(tool, undefined))) {
    return { problem: `a rule for ${isMcp ? "an MCP tool" : name} takes no pattern` };
  }
  if (pattern !== undefined && isWeb && hostOfPattern(pattern) === undefined) {
    return { problem: `expected a host with no port or path, such as ${name}(example.com)` };
  }
  if (namesOnly(tool, "command") && /\s[\u2010-\u2015\u2212]+-?\w/.test(pattern ?? "")) {
    return { problem: "it has a typographic dash where an option has - or --" };
  }
  return { text, tool: toolPattern(tool), pattern };
}

/** Text copied from a page may hold no-break spaces, and characters with no width. */
export function plainSpaces(text: string): string {
  return text.replaceAll(/\p{Zs}/gu, " ").replaceAll(/\p{Cf}/gu, "");
}

/** `use_tool` is left out, because the gate judges the call inside it. */
function nameable(): (ToolTraits & { name: string })[] {
  const all = [...declaredTools].map(([name, traits]) => ({ ...traits, name: name.toLowerCase() }));
  return all.filter(({ name }) => name !== "use_tool");
}

function toolCalled(alias: string): string | undefined {
  return nameable().find(({ ruleAliases }) => ruleAliases?.split(" ").includes(alias))?.name;
}

function namesOnly(tool: string, subject: ToolTraits["subject"]): boolean {
  const named = nameable().filter(({ name }) => matchesWildcard(tool, name));
  return named.length > 0 && named.every((known) => known.subject === subject);
}

/** A final `:*` means any arguments after a command, and any port after a host. */
function tidy(pattern: string, isHost: boolean): string {
  return pattern
    .trim()
    .replace(/^(["'])([^"']*)\1$/, "$2")
    .replace(/^[“‘]([^“”‘’]*)[”’]$/, "$1")
    .replace(/^domain:/, "")
    .replace(/:\*$/, isHost ? "" : "*");
}

interface RuleProblem {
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

/** A rule's host as a parsed URL would spell it. Nothing if it holds more, such as a port or a path. */
function hostOfPattern(pattern: string): string | undefined {
  const bare = pattern
    .replace(/^https?:\/\//i, "")
    .replace(/\/\*{0,2}$/, "")
    .replace(/^\.|\.$/g, "");
  const ipv6 = URL.parse(`http://[${bare.replace(/^\[(.*)\]$/, "$1")}]`)?.hostname;
  if (ipv6 !== undefined || !/^[\p{L}\p{M}\p{N}_*.-]+$/u.test(bare)) {
    return ipv6;
  }
  const isPlainWildcard = bare.includes("*") && /^[\w*.-]+$/.test(bare);
  return isPlainWildcard ? bare.toLowerCase() : URL.parse(`http://${bare}`)?.hostname;
}

/** A pattern covers its subdomains too. */
export function matchesHost(pattern: string, host: string): boolean {
  const wanted = hostOfPattern(pattern);
  const name = host.toLowerCase().replace(/\.$/, "");
  return wanted !== undefined && (matchesWildcard(wanted, name) || matchesWildcard(`*.${wanted}`, name));
}
