import { scanJson } from "../arguments/loose-json.ts";
import { isJsonObject } from "../../core/json.ts";
import type { Cursor, WrittenCall } from "./cursor.ts";

const ARGUMENT_KEYS = ["arguments", "parameters", "args", "input"];
const NAME_FIRST =
  /\s*\[?\s*\{\s*(?:["']type["']\s*:\s*["']function["']\s*,\s*)?["']?name["']?\s*:\s*["']([^"'\n]+)["']/y;
const UP_TO_CLOSER = /[^]*?(?=<\/tool_call>|<tool_call\|>|<\/function>|<\|call\|>|\[TOOL_CALLS\]|$)/y;

/** Reads the JSON arguments that follow a tool's name. */
export function readArguments(cursor: Cursor, name: string): WrittenCall {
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
export function readNamedCalls(cursor: Cursor, marked: boolean): WrittenCall[] {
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
function broken(cursor: Cursor, name: string, problem: "cut" | "malformed"): WrittenCall {
  return problem === "cut" ? cursor.cutOff(name) : { name, arguments: cursor.take(UP_TO_CLOSER)?.[0] ?? "" };
}
