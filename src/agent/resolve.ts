import type { ToolCall } from "../core/conversation.ts";
import { Failure } from "../core/failure.ts";
import type { ResolvedCall } from "../core/feature.ts";
import { type JsonObject, isJsonObject, parseJsonObject } from "../core/json.ts";
import type { Tool } from "../core/tool.ts";

/** Finds the tool that a call means and checks its arguments, or throws what the model should hear. */
export function resolveCall(call: ToolCall, tools: Tool[]): ResolvedCall {
  if (call.incomplete) {
    throw new Failure("the call was cut off before its end, so it was not run. Send it in smaller parts.");
  }
  const args = call.arguments.trim() === "" ? {} : parseJsonObject(call.arguments);
  if (args === undefined) {
    throw new Failure("the arguments are not a JSON object. Send the call again.");
  }
  return resolveNamed(call.id, call.name, args, tools);
}

function resolveNamed(id: string, name: string, args: JsonObject, tools: Tool[]): ResolvedCall {
  const tool = tools.find((candidate) => candidate.spec.name === name);
  if (tool === undefined) {
    const names = tools.map((candidate) => candidate.spec.name).join(", ");
    throw new Failure(`there is no tool named "${name}". The tools are: ${names}.`);
  }
  const bound = tool.bind(args);
  if ("problems" in bound) {
    throw new Failure(`${bound.problems.join("; ")}. Example: ${JSON.stringify(tool.example)}`);
  }
  if (name === "use_tool") {
    return resolveNamed(id, String(args.name), isJsonObject(args.arguments) ? args.arguments : {}, tools);
  }
  return { id, tool, args };
}
