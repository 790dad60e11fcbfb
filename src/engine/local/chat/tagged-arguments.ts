// Formats such as Qwen's XML write each value between tags with no quotes, so only the tool's schema tells text from JSON.
import { parseTree } from "jsonc-parser/lib/esm/main.js";
import type { ToolCall, ToolSpec } from "../../../core/conversation.ts";
import { propertiesOf } from "../../../core/json-schema.ts";
import { isJsonObject, parseJsonObject } from "../../../core/json.ts";
import type { ArgumentTags } from "../native/chat-layer.ts";
import type { Peg, PegNode } from "./peg.ts";

/** Reads the tags from a tree that was built for `ANY_TOOL` and is not yet opened. */
export function argumentTags(peg: Peg): ArgumentTags | undefined {
  const [argument] = peg.tagged("tool-arg");
  if (argument === undefined || peg.tagged("tool-arg-string-value", argument).length === 0) {
    return undefined;
  }
  const isPart = ({ literal, tag }: PegNode) => literal !== undefined || tag === "tool-arg-name";
  const partsOf = (tag: string) =>
    peg.tagged(tag, argument).flatMap((id) => peg.find(isPart, id).map((part) => peg.node(part).literal));
  const opener = partsOf("tool-arg-open").map((text) =>
    text === undefined ? "[\\w.-]+" : RegExp.escape(text),
  );
  const closer = partsOf("tool-arg-close").join("").trim();
  return closer.startsWith("<") ? { opener: opener.join(""), closer } : undefined;
}

/** Finishes a call whose values were all read as text: each that the tool declares as something else becomes JSON. */
export function readTaggedValues(call: ToolCall, tags: ArgumentTags, tools: ToolSpec[]): ToolCall {
  const members = parseJsonObject(call.arguments) === undefined ? [] : membersOf(call.arguments);
  const problem = members.map((member) => problemWith(member, members, tags)).find(Boolean);
  if (problem !== undefined || members.length === 0) {
    return problem === undefined ? call : { ...call, problem };
  }
  const declared = propertiesOf(tools.find(({ name }) => name === call.name)?.parameters ?? {});
  const written = members.map(({ key, json, text }) => {
    const isJson = text !== undefined && isJsonObject(declared[key]) && !takesText(declared[key]);
    return `${JSON.stringify(key)}:${isJson && isOneValue(text) ? text : json}`;
  });
  return { ...call, arguments: `{${written.join(",")}}` };
}

interface Member {
  key: string;
  json: string;
  /** The value, if it is a string. */
  text: string | undefined;
}

/** `JSON.parse` would keep only the last value of a key that is given twice. */
function membersOf(object: string): Member[] {
  return (parseTree(object)?.children ?? []).map(({ children: [key, value] = [] }) => ({
    key: String(key?.value),
    json: value ? object.slice(value.offset, value.offset + value.length) : "null",
    text: value?.type === "string" ? String(value.value) : undefined,
  }));
}

function problemWith(
  { key, json, text = "" }: Member,
  all: Member[],
  tags: ArgumentTags,
): string | undefined {
  // A value that lacks its closing tag swallows the next argument, or the next call, up to that one's closing tag.
  if (text.split(new RegExp(tags.opener)).length > text.split(tags.closer).length) {
    return `the value of ${key} has no ${tags.closer} of its own, and runs into what follows`;
  }
  const clashes = all.some((other) => other.key === key && other.json !== json);
  return clashes ? `${key} is given twice, with different values` : undefined;
}

function takesText(schema: unknown): boolean {
  const { type, anyOf, enum: choices } = isJsonObject(schema) ? schema : {};
  return (
    [type].flat().includes("string") ||
    [choices].flat().some((choice) => typeof choice === "string") ||
    (Array.isArray(anyOf) && anyOf.some(takesText))
  );
}

function isOneValue(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
