// Formats such as Qwen's XML write each value between tags with no quotes, so only the tool's schema tells text from JSON.
import { parseTree } from "jsonc-parser/lib/esm/main.js";
import type { ToolCall, ToolSpec } from "../../../core/conversation.ts";
import { propertiesOf } from "../../../core/json-schema.ts";
import { isJsonObject, parseJson, parseJsonObject } from "../../../core/json.ts";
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
    text === undefined ? "[\\w.-]+" : RegExp.escape(text.trim()),
  );
  const closer = partsOf("tool-arg-close").join("").trim();
  return closer.startsWith("<") ? { opener: opener.join("\\s*"), closer } : undefined;
}

/** Finishes a call whose values were all read as text: each that the tool declares as something else becomes JSON. */
export function readTaggedValues(call: ToolCall, tags: ArgumentTags, tools: ToolSpec[]): ToolCall {
  const members = parseJsonObject(call.arguments) === undefined ? [] : membersOf(call.arguments);
  for (const member of members) {
    const tag = strayTag(member, tags);
    if (tag !== undefined) {
      const problem = `the value of ${member.key} holds ${tag} without its pair. End each value with ${tags.closer}`;
      return { ...call, problem };
    }
  }
  const declared = propertiesOf(tools.find(({ name }) => name === call.name)?.parameters ?? {});
  const written = members.map(({ key, json, text }) => {
    const isJson = text !== undefined && isJsonObject(declared[key]) && !takesText(declared[key]);
    return `${JSON.stringify(key)}:${isJson && parseJson(text) !== undefined ? text : json}`;
  });
  return members.length === 0 ? call : { ...call, arguments: `{${written.join(",")}}` };
}

interface Member {
  key: string;
  json: string;
  /** The value, if it is a string. */
  text: string | undefined;
}

/** `JSON.parse` would keep only the last value of a key that is given twice, and dispatch must see both. */
function membersOf(object: string): Member[] {
  return (parseTree(object)?.children ?? []).map(({ children: [key, value] = [] }) => ({
    key: String(key?.value),
    json: value ? object.slice(value.offset, value.offset + value.length) : "null",
    text: value?.type === "string" ? String(value.value) : undefined,
  }));
}

/**
 * A value that was not closed as it should be swallows what follows, up to some later closing tag. A file may hold the same
 * tags, so only those that are not in pairs count.
 */
function strayTag({ key, text = "" }: Member, { opener, closer }: ArgumentTags): string | undefined {
  const openingOf = (closing: string) => `<${closing.slice(2, -1)}`;
  const open: string[] = [];
  const tags = new RegExp(`(${opener})|${RegExp.escape(openingOf(closer))}|${RegExp.escape(closer)}`, "g");
  for (const [tag, ours = ""] of text.matchAll(tags)) {
    if (tag !== closer) {
      open.push(ours);
    } else if (open.pop() === undefined) {
      return closer;
    }
  }
  const endsIn = (closing: string) => text.trimEnd().endsWith(closing) && !text.includes(openingOf(closing));
  return open.find(Boolean) ?? [`</${key}>`, "</tool_call>"].find(endsIn);
}

function takesText(schema: unknown): boolean {
  const { type, anyOf, enum: choices } = isJsonObject(schema) ? schema : {};
  return (
    [type].flat().includes("string") ||
    [choices].flat().some((choice) => typeof choice === "string") ||
    (Array.isArray(anyOf) && anyOf.some(takesText))
  );
}
