import { Failure } from "./failure.ts";
import { isJsonObject } from "./json.ts";
import { foldName } from "./text.ts";

interface FrontMatter {
  /** By key in lower case, without `-`, `_` or spaces. A key with no value holds null. */
  fields: Map<string, unknown>;
  /** The text between the two `---` lines, if the file opens with them. */
  header: string | undefined;
  body: string;
}

const OPENING = /^\s*-{3,}[^\S\n]*\n/;
const CLOSING = /^[^\S\n]*(?:-{3,}|\.{3})[^\S\n]*$/m;
const ENTRY = /^["']?([\p{L}_][\p{L}\p{N}_ -]*)["']?\s*:(.*)$/su;

/**
 * Reads the YAML at the head of a Markdown file with LF endings. Each entry is read on its own,
 * and one that is not valid YAML, such as `description: Review: be brief`, is taken as plain text.
 */
export function parseFrontMatter(text: string): FrontMatter {
  const opening = OPENING.exec(text)?.[0];
  if (opening === undefined) {
    return { fields: new Map(), header: undefined, body: text.trim() };
  }
  const rest = text.slice(opening.length);
  const closing = CLOSING.exec(rest);
  if (closing === null) {
    throw new Failure("the front matter has no closing --- line");
  }
  const header = rest.slice(0, closing.index);
  return { fields: readFields(header), header, body: rest.slice(closing.index + closing[0].length).trim() };
}

function readFields(header: string): Map<string, unknown> {
  const fields = new Map<string, unknown>();
  for (const entry of splitEntries(header)) {
    const [, name, value = ""] = ENTRY.exec(entry) ?? [];
    if (name === undefined) {
      throw new Failure(`the front matter line ${JSON.stringify(entry.split("\n")[0])} is not "key: value"`);
    }
    const key = foldName(name);
    if (fields.has(key)) {
      throw new Failure(`the front matter gives ${name.trim()} twice`);
    }
    fields.set(key, readValue(value));
  }
  return fields;
}

/** An entry goes on over indented lines, list items and a closing bracket. */
function splitEntries(header: string): string[] {
  const lines = header
    .replaceAll("\u00a0", " ")
    .split("\n")
    .map((line) => line.replace(/^\s+/, (indent) => indent.replaceAll("\t", "  ")));
  const margin = lines.find((line) => /^\s*[^\s#]/.test(line))?.search(/\S/) ?? 0;
  return lines
    .map((line) => line.replace(new RegExp(`^ {0,${margin}}`), ""))
    .filter((line) => !line.startsWith("#"))
    .join("\n")
    .split(/\n(?=[^\s\]}-])/)
    .filter((entry) => /^ *[^\s#]/m.test(entry))
    .map((entry) => entry.trim());
}

function readValue(source: string): unknown {
  try {
    const parsed: unknown = Bun.YAML.parse(`value: ${source}\n`);
    if (isJsonObject(parsed) && Object.keys(parsed).length === 1) {
      return parsed.value;
    }
  } catch {
    // People write prose here, and seldom quote it.
  }
  return source.trim().replaceAll(/\s+/g, " ");
}
