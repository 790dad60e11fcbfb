import type {
  ChatCompletionAssistantMessageParam as AssistantParam,
  ChatCompletionMessageParam as MessageParam,
} from "openai/resources/chat/completions";
import type { JsonObject } from "../../../core/json.ts";
import { objectOf, textOf } from "../fields.ts";
import type { Exchange } from "../protocol.ts";
import { type AssistantTurn, NO_REPLY, type Turn, type UserTurn, addUser, toTurns } from "../turns.ts";

export function toMessages(exchange: Exchange): MessageParam[] {
  const { system } = exchange.request.prefix;
  const messages: MessageParam[] = system === "" ? [] : [{ role: "system", content: system.toWellFormed() }];
  for (const turn of withResultImages(toTurns(exchange))) {
    if (turn.role === "assistant") {
      messages.push(assistantMessage(turn, !exchange.quirks.has("noReasoningReplay")));
    } else if (turn.role === "results") {
      for (const { callId, text } of turn.results) {
        messages.push({ role: "tool", tool_call_id: callId, content: text });
      }
    } else {
      // Notes often follow results, and a model copies filler that it sees often, so theirs is a last resort.
      if (messages.at(-1)?.role === "tool" && (turn.typed || exchange.quirks.has("strictTurns"))) {
        messages.push({ role: "assistant", content: NO_REPLY });
      }
      messages.push(userMessage(turn));
    }
  }
  return messages;
}

/** A tool message holds only text, so a result's images follow in a user turn. */
function withResultImages(turns: Turn[]): Turn[] {
  const spread: Turn[] = [];
  for (const turn of turns) {
    if (turn.role === "user") {
      addUser(spread, turn);
      continue;
    }
    spread.push(turn);
    const images = turn.role === "results" ? turn.results.flatMap((result) => result.images ?? []) : [];
    if (images.length > 0) {
      addUser(spread, {
        role: "user",
        text: "The images from the tool results above.",
        images,
        typed: false,
      });
    }
  }
  return spread;
}

function userMessage({ text, images }: UserTurn): MessageParam {
  if (images.length === 0) {
    return { role: "user", content: text };
  }
  const parts = images.map(({ mediaType, base64 }) => ({
    type: "image_url" as const,
    image_url: { url: `data:${mediaType};base64,${base64}` },
  }));
  return { role: "user", content: text === "" ? parts : [...parts, { type: "text", text }] };
}

function assistantMessage(turn: AssistantTurn, withReasoning: boolean): AssistantParam {
  const { text, thinking, calls, wire, dropsReasoning } = turn;
  const tags = objectOf(wire.tags);
  const inline =
    wire.tags === undefined || dropsReasoning ? "" : textOf(tags.open) + thinking + textOf(tags.close);
  const toolCalls = calls.map(({ id, name, arguments: args }, position) => ({
    id,
    type: "function" as const,
    function: { name, arguments: args },
    extra_content: objectOf(wire.callExtras)[position],
  }));
  return {
    role: "assistant",
    content: inline + (text.trim() === "" && calls.length === 0 ? NO_REPLY : text),
    ...(withReasoning && !dropsReasoning && reasoningFields(turn)),
    tool_calls: calls.length > 0 ? toolCalls : undefined,
  };
}

function reasoningFields({ thinking, wire }: AssistantTurn): JsonObject {
  const names = Array.isArray(wire.fields) && thinking !== "" ? wire.fields.map(textOf) : [];
  return { ...Object.fromEntries(names.map((name) => [name, thinking])), reasoning_details: wire.details };
}
