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
}

const NAME = /^[\p{L}\p{N}](?:[\p{L}\p{N}_-]{0,62}[\p{L}\p{N}])?$/u;
const MOST_DESCRIPTION_CHARACTERS = 1024;
/** A name, perhaps with a pattern that has its own spaces, commas and brackets. One left open takes the rest. */
const TOOL_ENTRY = /[\w*][^\s,;"'“”‘’`(\]]*(?: ?\((?:(?:[^()]|\([^()]*\))*\)|.*))?/g;
const RESTRICTION =
  /^[^\p{L}\n#]*((?:(?:dis)?allowed[ _-]?)?tools|disable[ _-]?model[ _-]?invocation)["'*]* *[:=]/gimu;
const OPENS_WITH_FIELDS = /^(?:.*\n){0,4}[^\S\n]*(?:name|description) *[:=]/i;

export function skillName(written: string): string {
  return written.trim().normalize().toLowerCase().replaceAll(/\s+/g, "-");
}

/** Reads a `SKILL.md`. Its folder stands in for a missing name, and its first line for a description. */
export function parseSkill(text: string, folderName: string, path?: string): Skill {
  const { fields, header, body } = parseFrontMatter(text);
  if (body === "" || text.includes("\0")) {
    throw new Failure("it holds no instructions, or is not text");
  }
  if (header === undefined && OPENS_WITH_FIELDS.test(body)) {
    throw new Failure("the front matter must be between two --- lines at the top of the file");
  }
  requireRestrictionsRead(header ?? "", fields);
  const name = skillName(textOf(fields.get("name")) || folderName);
  if (!NAME.test(name)) {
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
    allowed: entriesOf(fields, "tools", "allowed-tools"),
    forbidden: entriesOf(fields, "disallowed-tools") ?? [],
  };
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
