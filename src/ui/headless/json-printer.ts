import type { AgentEvent } from "../../core/events.ts";
import type { JsonObject } from "../../core/json.ts";
import { escapeUnsafe } from "../../core/sanitize.ts";
import { stdout } from "../outlet.ts";
import type { Printer } from "./printer.ts";

export function jsonPrinter(): Printer {
  return {
    emit: (event) => print(toJsonEvent(event)),
    announceWakeUp: (count) => print({ type: "jobs_finished", count }),
    fail(text) {
      print({ type: "notice", text });
      print({ type: "end", reason: "error" });
    },
  };
}

function print(line: JsonObject | undefined): void {
  if (line !== undefined) {
    stdout.write(`${escapeUnsafe(JSON.stringify(line))}\n`);
  }
}

/** The public form of an event. Scripts depend on these names. */
function toJsonEvent(event: AgentEvent): JsonObject | undefined {
  const { type } = event;
  switch (type) {
    case "session":
      return { type, id: event.id, model: event.model, context_window: event.contextWindow };
    case "text":
    case "thinking":
    case "notice":
      return { type, text: event.text };
    case "output":
      return { type: "text", text: event.text };
    case "tool_call":
      return { type, id: event.id, name: event.name, arguments: event.arguments };
    case "tool_result":
      return { type, id: event.id, name: event.name, ok: event.ok, text: event.text };
    case "usage":
      return {
        type,
        lane: event.lane,
        prompt_tokens: event.promptTokens,
        reused_tokens: event.reusedTokens,
        generated_tokens: event.generatedTokens,
        first_token_ms: Math.round(event.firstTokenMs),
        tokens_per_second: Math.round(event.tokensPerSecond * 100) / 100,
      };
    case "end":
      return { type, reason: event.reason };
    default:
      return undefined;
  }
}
