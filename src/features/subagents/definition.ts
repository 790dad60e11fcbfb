import type { FindTool } from "../../agent/arguments/tool-names.ts";
import { Failure } from "../../core/failure.ts";
import { parseFrontMatter } from "../../core/front-matter.ts";
import { isJsonObject } from "../../core/json.ts";
import { foldName, nearestWord } from "../../core/text.ts";
import { toolPattern } from "../../core/tool-text.ts";
import { type ToolTraits, traitsOf } from "../../core/tool.ts";
import { matchesWildcard } from "../../core/wildcard.ts";

/** A kind of subagent: a built-in profile, or a file that a user wrote. */
export interface Definition {
  name: string;
  description: string;
  instructions: string;
  permits(tool: string): boolean;
  model?: string;
  /** The model in use takes the place of `model`, unless its server lists that name. */
  modelIsWish?: boolean;
  isolated?: boolean;
  maxSteps?: number;
  /** It takes no messages. */
  alone?: boolean;
  /** What its file asks for and does not get. */
  unhonoured?: string[];
}

const KEYS = [
  "name",
  "description",
  "tools",
  "disallowedtools",
  "model",
  "isolation",
  "maxsteps",
  "permissionmode",
  "skills",
  "hooks",
];
const OTHER_NAMES = new Map([
  ["allowedtools", "tools"],
  ["maxturns", "maxsteps"],
]);
/** Other programs' keys that restrict nothing. Any other key might, so it is not passed over. */
const HARMLESS = "color mode temperature version author license tags title category metadata".split(" ");
/** Claude Code's keys that restrict nothing either, but ask for something. */
const UNHONOURED =
  "effort memory background mcpservers initialprompt omitclaudemd autocompactwindow experimental".split(" ");
const CLAUDE_MODEL = /^(?:sonnet|opus|haiku|fable|opusplan|claude-[\w.-]+)(?:\[1m\])?$/i;
const PATTERNED = /([\w-]+) ?\((?:[^()]|\([^()]*\))*\)/g;
/** plank has several tools where Claude Code has one. Each of these is allowed where all of the others are. */
const FOLLOWS = new Map([
  ["bash_status", ["bash"]],
  ["bash_stop", ["bash"]],
  ["run_python", ["bash"]],
  ["view_image", ["read"]],
  ["list", ["glob"]],
  ["apply_patch", ["edit", "write"]],
  ["delete", ["edit", "write"]],
  ["fanout", ["agent"]],
]);
const RESTRICTION = /^[^\p{L}\n]*((?:(?:dis)?allowed[ _-]?)?tools|isolation)["'*]* *[:=]/gimu;
const NAME = /^[\p{L}\p{N}][\p{L}\p{M}\p{N}_.-]{0,63}$/u;

type Kinds = ToolTraits["kind"][];

const READING: Kinds = ["read", "search", "fetch", "lookup"];
const RUNNING: Kinds = ["execute"];
const EDITING: Kinds = ["edit", "delete"];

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

/** It can neither reach another agent nor be reached by one. */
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

/** Throws when any restriction in the file could not be kept. `isClaude` is for a file under `.claude/`. */
export function parseDefinition(
  text: string,
  fileName: string,
  findTool: FindTool,
  isClaude = false,
): Definition {
  const { fields: written, header, body } = parseFrontMatter(isClaude ? withWholeDescription(text) : text);
  const unhonoured: string[] = [];
  const fields = knownFields(written, isClaude, unhonoured);
  requireRestrictionsRead(header ?? body, written);
  const name = (textOf(fields, "name") ?? fileName).toLowerCase().replaceAll(/\s+/g, "-");
  if (!NAME.test(name)) {
    throw new Failure(`the name ${JSON.stringify(name)} is not made of up to 64 letters, digits, ., - and _`);
  }
  if (text.trim() === "" || text.includes("\0")) {
    throw new Failure("it is empty, or not text");
  }
  const model = textOf(fields, "model");
  const isListed = toolLimits(fields, findTool, isClaude, unhonoured);
  const fitsMode = modeLimits(textOf(fields, "permissionmode"), unhonoured);
  const skills = textOf(fields, "skills")?.match(/[\p{L}\p{N}_.:-]+/gu) ?? [];
  const opening =
    skills.length > 0 ? `First load these skills with the skill tool: ${skills.join(", ")}.\n` : "";
  checkHooks(textOf(fields, "hooks"), unhonoured);
  return {
    name,
    description: textOf(fields, "description") ?? "",
    instructions: opening + body,
    permits: (tool) => (isListed(tool) && fitsMode(tool)) || (tool === "skill" && skills.length > 0),
    model: model?.toLowerCase() === "inherit" ? undefined : model,
    modelIsWish: isClaude || CLAUDE_MODEL.test(model ?? ""),
    unhonoured,
    isolated: isIsolated(textOf(fields, "isolation")),
    maxSteps: stepLimit(textOf(fields, "maxsteps")),
  };
}

/** Such descriptions hold examples, whose lines are not indented and may start with `user:`. */
function withWholeDescription(text: string): string {
  const keys = [...KEYS, ...OTHER_NAMES.keys(), ...HARMLESS, ...UNHONOURED];
  const [head = ""] = /^\s*-{3,}[^]*?\n-{3,}/.exec(text) ?? [];
  let inDescription = false;
  const lines = head.split("\n").map((line) => {
    const key = foldName(/^([\w -]+):/.exec(line)?.[1] ?? "");
    const startsEntry =
      line.startsWith("---") || (/^\S/.test(line) && (keys.includes(key) || isNearLimit(key)));
    inDescription = startsEntry ? key === "description" : inDescription;
    return inDescription && !startsEntry ? `  ${line}` : line;
  });
  return /<example>/i.test(head) ? lines.join("\n") + text.slice(head.length) : text;
}

function isNearLimit(key: string): boolean {
  return /^tool$|^(?:allowe?d?|deny|denied|disallowe?d?|forbidden|blocked)tools?$/.test(key);
}

function knownFields(
  written: Map<string, unknown>,
  isClaude: boolean,
  unhonoured: string[],
): Map<string, unknown> {
  const fields = new Map<string, unknown>();
  for (const [given, value] of written) {
    const key = OTHER_NAMES.get(given) ?? given;
    if (!KEYS.includes(key) && !HARMLESS.includes(key)) {
      // Claude Code passes over a key that it does not know.
      if (!UNHONOURED.includes(key) && (!isClaude || isNearLimit(key))) {
        const nearest = nearestWord(key, KEYS);
        throw new Failure(
          `plank cannot honour the key ${key}${nearest ? ` (did you mean ${nearest}?)` : ""}`,
        );
      }
      unhonoured.push(`a subagent's key ${key}`);
    }
    if (fields.has(key)) {
      throw new Failure(`the front matter gives ${key} twice`);
    }
    fields.set(key, value);
  }
  return fields;
}

/** A stray indent, or a missing `---`, turns a restriction into prose. */
function requireRestrictionsRead(source: string, written: Map<string, unknown>): void {
  for (const [line, key = ""] of source.matchAll(RESTRICTION)) {
    if (!line.trim().startsWith("#") && !written.has(foldName(key))) {
      throw new Failure(`${key} must start a line of its own, between two --- lines at the top of the file`);
    }
  }
}

function textOf(fields: Map<string, unknown>, key: string): string | undefined {
  const value = fields.get(key) ?? "";
  const text = typeof value === "string" ? value : JSON.stringify(value);
  return text.trim() || undefined;
}

/** Only `plan` restricts. No file can approve anything, so the other modes give way to the user's. */
function modeLimits(mode = "default", unhonoured: string[] = []): Definition["permits"] {
  if (!/^(?:default|manual|plan|acceptEdits|auto|dontAsk|bypassPermissions)$/i.test(mode)) {
    throw new Failure(`permissionMode is ${mode}, which plank cannot honour`);
  }
  if (!/^(?:default|plan)$/i.test(mode)) {
    unhonoured.push(`a subagent's permissionMode ${mode}, so your own approval mode holds`);
  }
  return (tool) => mode.toLowerCase() !== "plan" || READING.includes(traitsOf(tool).kind);
}

function checkHooks(hooks: string | undefined, unhonoured: string[]): void {
  if (/pre_?tool_?use|permission_?request/i.test(hooks ?? "")) {
    throw new Failure("plank does not run a subagent's own hooks, and these guard its calls");
  }
  if (hooks !== undefined) {
    unhonoured.push("a subagent's own hooks, so they do not run");
  }
}

function toolLimits(
  fields: Map<string, unknown>,
  findTool: FindTool,
  isClaude: boolean,
  unhonoured: string[],
) {
  const tools = fields.get("tools");
  const switches = isJsonObject(tools) ? Object.entries(tools) : undefined;
  if (switches?.some(([, on]) => typeof on !== "boolean")) {
    throw new Failure("each entry under tools must be true or false");
  }
  const switched = (state: boolean) => switches?.flatMap(([tool, on]) => (on === state ? [tool] : [])) ?? [];
  const allowsAll = !fields.has("tools") || (switched(false).length > 0 && switched(true).length === 0);
  const resolve = (tool: string) => (/\*|^mcp__/.test(tool) ? toolPattern(tool) : findTool(tool));
  const allowing = withoutPatterns(tools, isClaude, (entry) => {
    unhonoured.push(`a pattern in a subagent's tools, so ${entry} is left out`);
    return "";
  });
  const allowed = (switches ? switched(true) : namesIn(allowing)).flatMap((tool) => {
    const found = resolve(tool);
    if (found === undefined) {
      unhonoured.push(`${tool} in a subagent's tools, since there is no such tool`);
    }
    return found ?? [];
  });
  const denying = withoutPatterns(fields.get("disallowedtools"), isClaude, (entry) => entry);
  const denied = [...switched(false), ...namesIn(denying)].flatMap((tool) => {
    const found = resolve(tool);
    if (found === undefined && !isClaude) {
      throw new Failure(`it forbids ${tool}, and there is no such tool`);
    }
    if (found === undefined) {
      unhonoured.push(`${tool} in a subagent's disallowedTools, since there is no such tool`);
    }
    return found ?? [];
  });
  return (tool: string) => {
    const leaders = (isClaude && FOLLOWS.get(tool)) || [tool];
    const isAllowed = allowsAll || listed(allowed, tool) || leaders.every((other) => listed(allowed, other));
    return isAllowed && ![tool, ...leaders].some((other) => listed(denied, other));
  };
}

/** Under `.claude/`, an entry such as `Bash(git diff:*)` becomes what `replace` makes of its tool's name. */
function withoutPatterns(value: unknown, isClaude: boolean, replace: (tool: string) => string): unknown {
  const items: unknown[] = [value ?? []].flat();
  return isClaude && items.every((item) => typeof item === "string")
    ? items
        .join(",")
        .replaceAll(PATTERNED, (entry, tool: string) => (entry.endsWith("(*)") ? tool : replace(tool)))
    : value;
}

function listed(patterns: string[], tool: string): boolean {
  return patterns.some((pattern) => matchesWildcard(pattern, tool));
}

function namesIn(value: unknown): string[] {
  const text = [value ?? []]
    .flat()
    .map((item) => (typeof item === "string" ? item : JSON.stringify(item)))
    .join(",");
  if (/[(){}:]/.test(text)) {
    throw new Failure(`${text} is not a list of tool names; put patterns in permissions.deny or .ask`);
  }
  return text.split(/[\s,;[\]"'“”‘’`]+/).filter((word) => word !== "" && word !== "-");
}

function isIsolated(isolation = "none"): boolean {
  if (!/^(worktree|none)$/i.test(isolation)) {
    throw new Failure(`isolation is ${isolation}, expected worktree or none`);
  }
  return isolation.toLowerCase() === "worktree";
}

function stepLimit(text: string | undefined): number | undefined {
  if (text !== undefined && !/^[1-9]\d{0,5}$/.test(text)) {
    throw new Failure(`maxSteps is ${text}, expected a whole number from 1`);
  }
  return text === undefined ? undefined : Number(text);
}
