import type { ToolSpec } from "../../core/conversation.ts";
import type { Thinking, ToolChoice } from "../../core/engine.ts";
import type { JsonObject } from "../../core/json.ts";
import type { Exchange } from "./protocol.ts";

export type Level = Exclude<Thinking, number>;

/** Tokens of thinking, for a server that takes a budget rather than a level. */
export const thinkingBudgets = { low: 2048, medium: 8192, max: 32_000 };

/** Undefined leaves it to the server. */
export function thinkingLevel({ request: { thinking }, quirks }: Exchange): Level | undefined {
  if (typeof thinking !== "number") {
    return quirks.has("toolsForbidThinking") ? "off" : thinking;
  }
  if (thinking === 0 || quirks.has("toolsForbidThinking")) {
    return "off";
  }
  return thinking <= 33 ? "low" : thinking <= 66 ? "medium" : "max";
}

/** A server can force only a declared tool, and any other is called through `use_tool`. */
export function offeredTools({ request, quirks }: Exchange): { tools: ToolSpec[]; choice: ToolChoice } {
  const { toolChoice } = request;
  const { tools } = request.prefix;
  if (typeof toolChoice === "string") {
    return { tools, choice: toolChoice };
  }
  const forced =
    tools.find(({ name }) => name === toolChoice.name) ?? tools.find(({ name }) => name === "use_tool");
  if (forced === undefined) {
    return { tools, choice: "required" };
  }
  // Offering nothing else is the only way left to force it, at the price of the server's cache.
  return quirks.has("noNamedChoice")
    ? { tools: [forced], choice: "required" }
    : { tools, choice: { name: forced.name } };
}

/** Many servers enforce a schema with a grammar that leaves no way to call a tool. */
export function safeSchema({ request, quirks }: Exchange): JsonObject | undefined {
  const mayCall = request.prefix.tools.length > 0 && request.toolChoice !== "none";
  return mayCall || quirks.has("noSchema") ? undefined : request.schema;
}
