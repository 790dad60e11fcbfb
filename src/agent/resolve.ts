import type { ToolCall } from "../core/conversation.ts";
import { Failure } from "../core/failure.ts";
import { propertiesOf, requiredOf } from "../core/json-schema.ts";
import { type JsonObject, isJsonObject, parseJson } from "../core/json.ts";
import { clipText, nearestWord } from "../core/text.ts";
import { listToolNames } from "../core/tool-text.ts";
import type { Tool } from "../core/tool.ts";
import type { ResolvedCall } from "../core/turn.ts";
import { coerceArguments } from "./arguments/coerce.ts";
import { MOST_ARGUMENT_DEPTH, parseLooseJson } from "./arguments/loose-json.ts";
import { ENVELOPES, renameArguments } from "./arguments/names.ts";
import { findToolSpec } from "./arguments/tool-names.ts";

const CUT_OFF =
  "the call was cut off before its end, so it was not run. Send it again; if it is long, write it in smaller parts.";
/** Enough for the model to recognise its own words. */
const QUOTED_LENGTH = 200;

/** Finds the tool that a call means and checks its arguments, or throws what the model should hear. */
export function resolveCall(call: ToolCall, tools: Tool[]): ResolvedCall {
  if (call.incomplete) {
    throw new Failure(CUT_OFF);
  }
  if (call.problem !== undefined) {
    throw new Failure(`the call was not run: ${call.problem}. Send it again.`);
  }
  let tool = findTool(call.name, tools);
  let args = readArguments(call.arguments, tool);
  while (tool.spec.name === "use_tool") {
    [tool, args] = openEnvelope(tool, args, tools);
  }
  if (tool.spec.name === "task" && typeof args.prompt === "string") {
    // Other agents' `task` starts a subagent. The checklist has no such argument.
    tool = tools.find(({ spec }) => spec.name === "agent") ?? tool;
  }
  return { id: call.id, tool, args: fitArguments(tool, args) };
}

function findTool(name: string, tools: Tool[]): Tool {
  const specs = tools.map((tool) => tool.spec);
  const spec = findToolSpec(name, specs);
  const tool = tools.find((candidate) => candidate.spec === spec);
  if (tool !== undefined) {
    return tool;
  }
  if (tools.length === 0) {
    throw new Failure("tools are turned off. Answer in text.");
  }
  const names = specs.map((candidate) => candidate.name);
  const nearest = nearestWord(clip(name), names);
  const advice = nearest === undefined ? "" : ` Did you mean ${nearest}?`;
  throw new Failure(
    `there is no tool named "${clip(name)}".${advice} The tools are: ${listToolNames(names)}.`,
  );
}

function readArguments(text: string, tool: Tool): JsonObject {
  if (/^\s*(?:null|\[\])?\s*$/.test(text)) {
    return {};
  }
  const scanned = parseLooseJson(unquote(text));
  if ("problem" in scanned && scanned.problem === "cut") {
    throw new Failure(CUT_OFF);
  }
  if ("problem" in scanned && scanned.problem === "deep") {
    throw misuse(tool, [`the arguments are nested more than ${MOST_ARGUMENT_DEPTH} levels deep`], clip(text));
  }
  if ("problem" in scanned && scanned.repeated !== undefined) {
    throw misuse(tool, [`${clip(scanned.repeated)}: given twice, with different values`], clip(text));
  }
  const [value, ...others]: unknown[] = "value" in scanned ? [scanned.value].flat() : [];
  if (!isJsonObject(value) || others.length > 0) {
    throw misuse(
      tool,
      ['the arguments are not one JSON object; inside a string, write " as \\"'],
      clip(text),
    );
  }
  return value;
}

/** Some servers encode the arguments twice. */
function unquote(text: string): string {
  const inner = text.trimStart().startsWith('"') ? parseJson(text) : undefined;
  return typeof inner === "string" ? inner : text;
}

/** The call inside a `use_tool` call, whose arguments may be nested, a string, or beside the name. */
function openEnvelope(useTool: Tool, args: JsonObject, tools: Tool[]): [Tool, JsonObject] {
  const nameKey = ["tool", "tool_name", "name"].find((key) => key in args) ?? "name";
  const { [nameKey]: name, ...beside } = args;
  if (typeof name !== "string") {
    throw misuse(useTool, ["name: missing"], keysOf(args));
  }
  const tool = findTool(name, tools);
  const own = propertiesOf(tool.spec.parameters);
  const innerKey = ENVELOPES.find((key) => key in beside && (key === "arguments" || !(key in own)));
  const { [innerKey ?? "arguments"]: inner = null, ...flattened } = beside;
  const nested = readArguments(typeof inner === "string" ? inner : JSON.stringify(inner), tool);
  const clash = Object.keys(nested).find(
    (key) => key in flattened && !Bun.deepEquals(nested[key], flattened[key]),
  );
  if (clash !== undefined) {
    throw misuse(tool, [`${clash}: given twice, with different values`], keysOf(args));
  }
  return [tool, { ...flattened, ...nested }];
}

function fitArguments(tool: Tool, received: JsonObject): JsonObject {
  const renamed = renameArguments(received, tool.spec);
  const args = coerceArguments(renamed.args, tool.spec.parameters);
  const bound = tool.bind(args);
  const problems = [...renamed.problems, ...("problems" in bound ? bound.problems : [])];
  if (problems.length > 0) {
    throw misuse(tool, problems, keysOf(received));
  }
  return args;
}

function misuse({ spec, example }: Tool, problems: string[], received: string): Failure {
  const plain = problems.map((problem) =>
    problem
      .replace(/Invalid input: expected \w+, received undefined/, "missing")
      .replace("Invalid input: ", ""),
  );
  const lines = [
    `${spec.name} was not run: ${plain.join("; ")}.`,
    `Received: ${received}`,
    `Expected: ${describeParameters(spec.parameters)}`,
    `Example: ${JSON.stringify(example)}`,
  ];
  return new Failure(lines.join("\n"));
}

function describeParameters(parameters: JsonObject): string {
  const required = requiredOf(parameters);
  const described = Object.entries(propertiesOf(parameters)).map(([name, schema]) => {
    const kinds = isJsonObject(schema) ? (schema.enum ?? schema.type) : undefined;
    const kind = [kinds ?? "any"].flat().map(String).join("|");
    return `${name} (${kind}${required.includes(name) ? ", required" : ""})`;
  });
  return described.join(", ") || "no arguments";
}

function keysOf(args: JsonObject): string {
  return clip(Object.keys(args).join(", ")) || "no arguments";
}

function clip(text: string): string {
  return clipText(text, QUOTED_LENGTH);
}
