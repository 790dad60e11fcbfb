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
  isolated?: boolean;
  maxSteps?: number;
  /** It takes no messages. */
  alone?: boolean;
}

const KEYS = ["name", "description", "tools", "disallowedtools", "model", "isolation", "maxsteps"];
const OTHER_NAMES = new Map([
  ["allowedtools", "tools"],
  ["maxturns", "maxsteps"],
]);
/** Other programs' keys that restrict nothing. Any other key might, so it is not passed over. */
const HARMLESS = "color mode temperature version author license tags title category metadata".split(" ");
const RESTRICTION = /^[^\p{L}\n]*((?:(?:dis)?allowed[ _-]?)?tools|isolation)["'*]* *[:=]/gimu;
const NAME = /^[a-z0-9][\w-]{0,63}$/;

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

/** Throws when any restriction in the file could not be kept. */
export function parseDefinition(
  text: string,
  fileName: string,
  findTool: FindTool,
  warn: (text: string) => void,
): Definition {
  const { fields: written, header, body } = parseFrontMatter(text);
  const fields = knownFields(written);
  requireRestrictionsRead(header ?? body, written);
  const name = (textOf(fields, "name") ?? fileName).toLowerCase().replaceAll(/\s+/g, "-");
  if (!NAME.test(name)) {
    throw new Failure(`the name ${JSON.stringify(name)} is not made of up to 64 letters, digits, - and _`);
  }
  if (text.trim() === "" || text.includes("\0")) {
    throw new Failure("it is empty, or not text");
  }
  const model = textOf(fields, "model");
  return {
    name,
    description: textOf(fields, "description") ?? "",
    instructions: body,
    permits: toolLimits(fields, findTool, warn),
    model: model?.toLowerCase() === "inherit" ? undefined : model,
    isolated: isIsolated(textOf(fields, "isolation")),
    maxSteps: stepLimit(textOf(fields, "maxsteps")),
  };
}

function knownFields(written: Map<string, unknown>): Map<string, unknown> {
  const fields = new Map<string, unknown>();
  for (const [given, value] of written) {
    const key = OTHER_NAMES.get(given) ?? given;
    if (!KEYS.includes(key) && !HARMLESS.includes(key)) {
      const nearest = nearestWord(key, KEYS);
      throw new Failure(`plank cannot honour the key ${key}${nearest ? ` (did you mean ${nearest}?)` : ""}`);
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

function toolLimits(fields: Map<string, unknown>, findTool: FindTool, warn: (text: string) => void) {
  const tools = fields.get("tools");
  const switches = isJsonObject(tools) ? Object.entries(tools) : undefined;
  if (switches?.some(([, on]) => typeof on !== "boolean")) {
    throw new Failure("each entry under tools must be true or false");
  }
  const switched = (state: boolean) => switches?.flatMap(([tool, on]) => (on === state ? [tool] : [])) ?? [];
  const allowsAll = !fields.has("tools") || (switched(false).length > 0 && switched(true).length === 0);
  const resolve = (tool: string) => (/\*|^mcp__/.test(tool) ? toolPattern(tool) : findTool(tool));
  const allowed = (switches ? switched(true) : namesIn(tools)).flatMap((tool) => {
    const found = resolve(tool);
    if (found === undefined) {
      warn(`there is no tool ${tool}, so it is left out`);
    }
    return found ?? [];
  });
  const denied = [...switched(false), ...namesIn(fields.get("disallowedtools"))].map((tool) => {
    const found = resolve(tool);
    if (found === undefined) {
      throw new Failure(`it forbids ${tool}, and there is no such tool`);
    }
    return found;
  });
  return (tool: string) => (allowsAll || listed(allowed, tool)) && !listed(denied, tool);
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
