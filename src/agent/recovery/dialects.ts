import type { Cursor, WrittenCall } from "./cursor.ts";
import { readArguments, readNamedCalls } from "./json-dialects.ts";
import { GLM, MINIMAX, QWEN, readXmlCall } from "./xml-dialects.ts";

/** One stretch of a model's own markup. */
export interface Markup {
  calls: WrittenCall[];
  /** The content of a gpt-oss analysis channel. */
  thinking?: string;
  /** JSON with no marker, which is a call only at the end of the text. */
  bare?: boolean;
}

const CLOSERS =
  /(?:[\s}]*(?:<\/(?:function|function_call|tools|(?:minimax:)?tool_call)>|<tool_call\|>|<\|(?:call|end|eom_id|eot_id)\|>))*/y;
const JSON_OR_END = /\s*(?:\{|$)/y;
const HARMONY_HEADER =
  /(?:[ \t]|<\|(?:start|channel)\|>|<\|constrain\|>\w*|to=[\w.-]+|assistant|commentary|analysis|final|json|code){1,16}/y;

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
