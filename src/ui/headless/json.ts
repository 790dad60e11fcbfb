import type { Connect } from "../../core/driver.ts";
import type { AgentEvent } from "../../core/events.ts";
import { type JsonObject, parseJsonObject } from "../../core/json.ts";
import { nobody } from "../../core/person.ts";

export async function runJson(connect: Connect, prompt: string | undefined): Promise<number> {
  const driver = await connect({ emit: print, person: nobody });
  const { signal } = new AbortController();
  if (prompt === undefined) {
    for await (const line of console) {
      const text = parseJsonObject(line)?.text;
      if (typeof text === "string") {
        await driver.submit(text, signal);
      }
    }
  } else {
    await driver.submit(prompt, signal);
  }
  await driver.close();
  return driver.exitStatus;
}

function print(event: AgentEvent): void {
  const line = toJsonEvent(event);
  if (line !== undefined) {
    process.stdout.write(`${JSON.stringify(line)}\n`);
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
