import { Failure } from "../../core/failure.ts";
import { parseFrontMatter } from "../../core/front-matter.ts";
import { isJsonObject } from "../../core/json.ts";
import { foldName } from "../../core/text.ts";

export interface Skill {
  name: string;
  description: string;
  body: string;
  /** The `SKILL.md`, which a built-in skill does not have. */
  path: string | undefined;
  /** Whether the `skill` tool offers it. */
  forModel: boolean;
  /** Whether `$name` and `/name` load it. */
  forUser: boolean;
  /** Entries such as `Read` or `Bash(git diff:*)`. Undefined when the file gives no list. */
  allowed: string[] | undefined;
  forbidden: string[];
  /** It is a file in a `commands` folder. */
  isCommand: boolean;
  /** Its text may ask for commands to be run and files to be attached. */
  isScripted: boolean;
  /** What `$NAME` stands for, by position. */
  argumentNames: string[];
  /** The arguments, as help shows them. */
  usage: string | undefined;
  /** What the file asks for and does not get. */
  unhonoured: string[];
}

export interface Format {
  /** It lies under `.claude/`, where `allowed-tools` is no limit. */
  isClaude?: boolean;
  isCommand?: boolean;
}

const NAME = /^[\p{L}\p{N}](?:[\p{L}\p{N}_-]{0,62}[\p{L}\p{N}])?$/u;
/** Commands are grouped as `git:commit` or `spec.plan`. */
const LOOSE_NAME = /^[\p{L}\p{N}_][\p{L}\p{M}\p{N}_.:-]{0,127}$/u;
/** Claude Code's keys that change how a skill runs. */
const UNHONOURED = new Map([
  ["hooks", "a skill's own hooks, so they do not run"],
  ["context", "a skill's context, so it runs in the main conversation"],
  ["model", "a skill's model"],
  ["effort", "a skill's effort"],
  ["paths", "a skill's paths, so it is offered for any file"],
]);
const MOST_DESCRIPTION_CHARACTERS = 1024;
/** A name, perhaps with a pattern that has its own spaces, commas and brackets. One left open takes the rest. */
const TOOL_ENTRY = /[\w*][^\s,;"'“”‘’`(\]]*(?: ?\((?:(?:[^()]|\([^()]*\))*\)|.*))?/g;
const RESTRICTION =
  /^[^\p{L}\n#]*((?:(?:dis)?allowed[ _-]?)?tools|disable[ _-]?model[ _-]?invocation)["'*]* *[:=]/gimu;
const OPENS_WITH_FIELDS = /^(?:.*\n){0,4}[^\S\n]*(?:name|description) *[:=]/i;

export function skillName(written: string): string {
  return written.trim().normalize().toLowerCase().replaceAll(/\s+/g, "-");
}

/** Reads a `SKILL.md` or a command. Its place stands in for a missing name, and its first line for a description. */
export function parseSkill(text: string, placeName: string, path?: string, format: Format = {}): Skill {
  const { isClaude = false, isCommand = false } = format;
  const isScripted = isClaude || isCommand;
  const { fields, header, body } = parseFrontMatter(text);
  if (body === "" || text.includes("\0")) {
    throw new Failure("it holds no instructions, or is not text");
  }
  if (header === undefined && !isCommand && OPENS_WITH_FIELDS.test(body)) {
    throw new Failure("the front matter must be between two --- lines at the top of the file");
  }
  // A command often has no front matter, but a limit at its head was meant as one.
  requireRestrictionsRead(header ?? (isCommand ? strayLimits(body) : ""), fields);
  const name = skillName(nameOf(textOf(fields.get("name")), placeName, format));
  if (!(isScripted ? LOOSE_NAME : NAME).test(name)) {
    throw new Failure(`the name ${JSON.stringify(name)} is not made of up to 64 letters, digits, - and _`);
  }
  const description = textOf(fields.get("description")) || textOf(body.split("\n")[0]?.replace(/^#+/, ""));
  return {
    name,
    description: description.slice(0, MOST_DESCRIPTION_CHARACTERS).toWellFormed(),
    body,
    path,
    forModel: !switchOf(fields, "disable-model-invocation", false),
    forUser: switchOf(fields, "user-invocable", true),
    allowed: isClaude ? undefined : entriesOf(fields, "tools", "allowed-tools"),
    forbidden: entriesOf(fields, "disallowed-tools") ?? [],
    isCommand,
    isScripted,
    argumentNames: textOf(fields.get("arguments")).match(/\w+/g) ?? [],
    usage: usageOf(fields.get("argumenthint")),
    unhonoured: [...UNHONOURED].flatMap(([key, what]) =>
      isScripted && !["", "inherit"].includes(textOf(fields.get(key))) ? what : [],
    ),
  };
}

/** A command is named by its file alone. Under `.claude/`, `name` may be only a title. */
function nameOf(written: string, placeName: string, { isClaude, isCommand }: Format): string {
  const isTitle = isClaude && !LOOSE_NAME.test(written);
  return isCommand || isTitle || written === "" ? placeName : written;
}

/** YAML reads `[file]` as a list. */
function usageOf(hint: unknown): string | undefined {
  return (Array.isArray(hint) ? `[${textOf(hint)}]` : textOf(hint)) || undefined;
}

function strayLimits(body: string): string {
  return body
    .split("\n", 6)
    .filter((line) => /^\s*(?:dis)?allowed[ _-]?tools *:/i.test(line))
    .join("\n");
}

/** A stray indent turns a restriction into the end of the line above. */
function requireRestrictionsRead(header: string, fields: Map<string, unknown>): void {
  const hidden = [...header.matchAll(RESTRICTION)]
    .map(([, key = ""]) => key)
    .filter((key) => !fields.has(foldName(key)));
  const metadata = foldName(JSON.stringify(fields.get("metadata") ?? ""));
  // Other programs keep their own `tools` under `metadata`.
  const lost = hidden.find((key) => foldName(key) !== "tools" || !metadata.includes('"tools":'));
  if (lost !== undefined) {
    throw new Failure(`${lost} must start a line of its own in the front matter`);
  }
}

function entriesOf(fields: Map<string, unknown>, ...keys: string[]): string[] | undefined {
  const given = keys.filter((key) => fields.has(foldName(key)));
  const entries = given.flatMap((key) => {
    const value = fields.get(foldName(key));
    if ([value].flat().some(isJsonObject)) {
      throw new Failure(`${key} must be a list of tools, such as Read, Bash(git diff:*)`);
    }
    return textOf(value).match(TOOL_ENTRY) ?? [];
  });
  return given.length > 0 ? entries : undefined;
}

function switchOf(fields: Map<string, unknown>, key: string, fallback: boolean): boolean {
  const text = textOf(fields.get(foldName(key)) ?? fallback);
  if (!/^(?:true|yes|on|1|false|no|off|0)$/i.test(text)) {
    throw new Failure(`${key} is ${text}, expected true or false`);
  }
  return /^(?:true|yes|on|1)$/i.test(text);
}

function textOf(value: unknown): string {
  const items = [value ?? []].flat().map((item) => (typeof item === "string" ? item : JSON.stringify(item)));
  return items.join(", ").replaceAll(/\s+/g, " ").trim();
}
