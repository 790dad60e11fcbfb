import type { ToolCall } from "../../core/conversation.ts";
import { isJsonObject } from "../../core/json.ts";
import { type JsonProblem, scanJson } from "../arguments/loose-json.ts";

const CLOSERS =
  /(?:[\s}]*(?:<\/(?:function|function_call|tools|(?:minimax:)?tool_call)>|<tool_call\|>|<\|(?:call|end|eom_id|eot_id)\|>))*/y;
const JSON_OR_END = /\s*(?:\{|$)/y;
const HARMONY_HEADER =
  /(?:[ \t]|<\|(?:start|channel)\|>|<\|constrain\|>\w*|to=[\w.-]+|assistant|commentary|analysis|final|json|code){1,16}/y;
const ARGUMENT_KEYS = ["arguments", "parameters", "args", "input"];
const NAME_FIRST =
  /\s*\[?\s*\{\s*(?:["']type["']\s*:\s*["']function["']\s*,\s*)?["']?name["']?\s*:\s*["']([^"'\n]+)["']/y;
const UP_TO_CLOSER = /[^]*?(?=<\/tool_call>|<tool_call\|>|<\/function>|<\|call\|>|\[TOOL_CALLS\]|$)/y;

export type WrittenCall = Omit<ToolCall, "id">;

/** A position in a reply, which the reader of a dialect moves forward. */
export class Cursor {
  readonly text: string;
  position: number;

  constructor(text: string, position: number) {
    this.text = text;
    this.position = position;
  }

  /** Matches a sticky pattern here, without moving. */
  peek(pattern: RegExp): RegExpExecArray | undefined {
    pattern.lastIndex = this.position;
    return pattern.exec(this.text) ?? undefined;
  }

  take(pattern: RegExp): RegExpExecArray | undefined {
    const match = this.peek(pattern);
    this.position += match?.[0].length ?? 0;
    return match;
  }

  /** Takes all that is left as a call whose end never came. */
  cutOff(name: string): WrittenCall {
    const rest = this.text.slice(this.position);
    this.position = this.text.length;
    return { name, arguments: rest, incomplete: true };
  }
}

/** One stretch of a model's own markup. */
export interface Markup {
  calls: WrittenCall[];
  /** The content of a gpt-oss analysis channel. */
  thinking?: string;
  /** JSON with no marker, which is a call only at the end of the text. */
  bare?: boolean;
}

/** Reads the markup that opens at the cursor. Undefined means that it is ordinary text after all. */
export function readMarkup(cursor: Cursor): Markup | undefined {
  const markup = readOpened(cursor);
  cursor.take(CLOSERS);
  return markup;
}

function readOpened(cursor: Cursor): Markup | undefined {
  if (cursor.take(/<tool_call>\s*/y) || cursor.peek(/<function=/y)) {
    return found(readTagged(cursor));
  }
  // Qwen2.5-Coder's slips. The same tag can hold a list of tools, so the JSON must look like nothing but a call.
  if (cursor.take(/<(?:tools|function_call)>\s*/y)) {
    return found(readNamedCalls(cursor, false));
  }
  const invoked = cursor.take(/(?:<minimax:tool_call>\s*)?<invoke name="([\w.-]+)">(?=\s*(?:<|$))/y)?.[1];
  if (invoked !== undefined) {
    return found([readXmlCall(cursor, invoked, MINIMAX)]);
  }
  const gemmaName = cursor.take(/<\|tool_call>\s*call:([\w.-]+)(?=\s*(?:\{|$))/y)?.[1];
  if (gemmaName !== undefined) {
    return found([readArguments(cursor, gemmaName)]);
  }
  if (cursor.take(/\[TOOL_CALLS\]\s*|<\|python_tag\|>\s*/y)) {
    const name = cursor.take(/([\w.-]+)(?:\[CALL_ID\]\w*)?(?:\[ARGS\])?(?=\s*(?:\{|$))/y)?.[1];
    return found(name ? [readArguments(cursor, name)] : readNamedCalls(cursor, true));
  }
  if (cursor.peek(/[[{]/y)) {
    const calls = readNamedCalls(cursor, false);
    cursor.take(/;/y);
    return calls.length > 0 ? { calls, bare: true } : undefined;
  }
  return readHarmony(cursor);
}

function found(calls: WrittenCall[]): Markup | undefined {
  return calls.length > 0 ? { calls } : undefined;
}

/** Hermes JSON, Qwen XML, Llama's `<function=…>` with JSON, and GLM. */
function readTagged(cursor: Cursor): WrittenCall[] {
  const qwenName = cursor.take(/<function=["']?([^<>"'\s]+)["']?>/y)?.[1];
  if (qwenName !== undefined && cursor.peek(JSON_OR_END)) {
    return [readArguments(cursor, qwenName)];
  }
  if (qwenName !== undefined) {
    return cursor.peek(/\s*</y) ? [readXmlCall(cursor, qwenName, QWEN)] : [];
  }
  const name = cursor.take(/([\w.-]+)(?=\s*(?:[<{]|$))/y)?.[1];
  if (name === undefined) {
    return readNamedCalls(cursor, true);
  }
  return [cursor.peek(JSON_OR_END) ? readArguments(cursor, name) : readXmlCall(cursor, name, GLM)];
}

/** One gpt-oss message, whose recipient may come before or after its channel. */
function readHarmony(cursor: Cursor): Markup | undefined {
  const header = cursor.take(HARMONY_HEADER)?.[0] ?? "";
  const hasBody = cursor.take(/<\|message\|>/y) !== undefined;
  const name = /to=([\w.-]+)/.exec(header)?.[1];
  if (name !== undefined) {
    return hasBody || cursor.peek(JSON_OR_END) ? found([readArguments(cursor, name)]) : undefined;
  }
  if (hasBody && header.includes("analysis")) {
    return { calls: [], thinking: cursor.take(/[^]*?(?=<\|(?:end|start|channel)\|>|$)/y)?.[0] };
  }
  return hasBody ? { calls: [] } : undefined;
}

/** Reads the JSON arguments that follow a tool's name. */
function readArguments(cursor: Cursor, name: string): WrittenCall {
  const scanned = scanJson(cursor.text, cursor.position);
  if ("problem" in scanned) {
    return broken(cursor, name, scanned.problem);
  }
  cursor.position = scanned.end;
  return { name, arguments: JSON.stringify(scanned.value) };
}

/**
 * Reads `{"name": …, "arguments": …}`, or a list of them.
 * Where no marker says that this is a call, it has to look like nothing else.
 */
function readNamedCalls(cursor: Cursor, marked: boolean): WrittenCall[] {
  const scanned = scanJson(cursor.text, cursor.position);
  if ("problem" in scanned) {
    const opening = cursor.take(NAME_FIRST);
    const isCall = marked || cursor.peek(/\s*,\s*["'](?:arguments|parameters)["']/y);
    return opening?.[1] && isCall ? [broken(cursor, opening[1], scanned.problem)] : [];
  }
  cursor.position = scanned.end;
  const calls = [scanned.value].flat().map((value: unknown) => toCall(value, marked));
  return calls.every((call) => call !== undefined) ? calls : [];
}

function toCall(value: unknown, marked: boolean): WrittenCall | undefined {
  const call = isJsonObject(value) && isJsonObject(value.function) ? value.function : value;
  if (!isJsonObject(call) || typeof call.name !== "string") {
    return undefined;
  }
  const { name, ...beside } = call;
  const key = ARGUMENT_KEYS.find((candidate) => candidate in beside);
  if (key === undefined) {
    return marked ? { name, arguments: JSON.stringify(beside) } : undefined;
  }
  const { [key]: args, id: _id, type: _type, ...strays } = beside;
  if (Object.keys(strays).length === 0) {
    return { name, arguments: typeof args === "string" ? args : JSON.stringify(args) };
  }
  // An argument that slipped out of the braces is kept, for validation to judge.
  const merged = isJsonObject(args) ? { ...strays, ...args } : beside;
  return marked ? { name, arguments: JSON.stringify(merged) } : undefined;
}

/** Malformed text goes on as it is, to be refused with an error that shows it. */
function broken(cursor: Cursor, name: string, problem: JsonProblem): WrittenCall {
  return problem === "cut" ? cursor.cutOff(name) : { name, arguments: cursor.take(UP_TO_CLOSER)?.[0] ?? "" };
}

interface XmlDialect {
  /** Opens an argument, and captures its name. */
  open: RegExp;
  /** Finds the tags that open and close a value. Only a closer starts with `</`. */
  valueTags: RegExp;
  /** What may follow a value. A closer before anything else is part of the value. */
  follower: RegExp;
  end: RegExp;
  /** Whether the dialect puts one line break on each side of a value. */
  framed: boolean;
}

const QWEN: XmlDialect = {
  open: /\s*<parameter=["']?([^<>"'\n]+)["']?>/y,
  valueTags: /<parameter=[^<>\n]+>|<\/parameter>/g,
  follower: /\s*(?:<parameter=|<\/function>|<\/tool_call>|$)/y,
  end: /\s*(?:<\/function>|(?=<\/tool_call>))/y,
  framed: true,
};

const GLM: XmlDialect = {
  open: /\s*<arg_key>([^<>\n]+)<\/arg_key>\s*<arg_value>/y,
  valueTags: /<arg_value>|<\/arg_value>/g,
  follower: /\s*(?:<arg_key>|<\/tool_call>|$)/y,
  end: /\s*(?=<\/tool_call>)/y,
  framed: false,
};

const MINIMAX: XmlDialect = {
  open: /\s*<parameter name="([^<>"\n]+)">/y,
  valueTags: /<parameter name=[^<>\n]+>|<\/parameter>/g,
  follower: /\s*(?:<parameter name=|<\/invoke>|$)/y,
  end: /\s*<\/invoke>/y,
  framed: false,
};

/** Reads the arguments that follow a tool's name. Each stays text, until the tool's schema says otherwise. */
function readXmlCall(cursor: Cursor, name: string, dialect: XmlDialect): WrittenCall {
  const start = cursor.position;
  const members: [string, string][] = [];
  while (cursor.take(dialect.end) === undefined) {
    const key = cursor.take(dialect.open)?.[1];
    const value = key === undefined ? undefined : readValue(cursor, dialect);
    if (key === undefined || value === undefined) {
      cursor.position = start;
      return cursor.cutOff(name);
    }
    members.push([key.trim(), dialect.framed ? value.replace(/^\n/, "").replace(/\n$/, "") : value]);
  }
  // Written out, since an object would hide a key that is given twice.
  const written = members.map((member) => member.map((text) => JSON.stringify(text)).join(":"));
  return { name, arguments: `{${written.join(",")}}` };
}

/** Tags nest, so a value may quote a whole call, and one that lacks its closer cannot swallow the next. */
function readValue(cursor: Cursor, { valueTags, follower }: XmlDialect): string | undefined {
  const { text, position: start } = cursor;
  let depth = 0;
  for (const { 0: tag, index } of text.slice(start).matchAll(valueTags)) {
    cursor.position = start + index + tag.length;
    if (!tag.startsWith("</")) {
      depth += 1;
    } else if (depth > 0) {
      depth -= 1;
    } else if (cursor.peek(follower)) {
      // A closer to spare further on means that the value may not end here, and a guess could cut a file short.
      const [following] = text.slice(cursor.position).matchAll(valueTags);
      return following?.[0].startsWith("</") ? undefined : text.slice(start, start + index);
    }
  }
  return undefined;
}
