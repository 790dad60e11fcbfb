import {
  type AssistantMessage,
  type Message,
  type ResultMessage,
  type ToolCall,
  callIdFrom,
} from "../../../core/conversation.ts";
import { isJsonObject, parseJsonObject } from "../../../core/json.ts";
import type { TemplateMessage } from "../native/chat-layer.ts";

/** Wraps a text so that it can be told from the template's own once rendered. */
export type Mark = (text: string) => string;

interface Shape {
  parallelCalls: boolean;
  /** The template has a place for a reply's reasoning. Some of the others refuse a reply that has any. */
  reasoning: boolean;
  /** Only the model may speak after a result: a note goes inside it, and the user waits for a short reply. */
  strictAfterResults: boolean;
}

const BRIDGE: TemplateMessage = { role: "assistant", content: "OK." };

/** Messages in the form and order that templates accept: neighbouring user texts become one. */
export function toTemplateMessages(messages: Message[], mark: Mark, shape: Shape): TemplateMessage[] {
  const rendered: TemplateMessage[] = [];
  for (const message of shape.parallelCalls ? messages : oneCallAtATime(messages)) {
    const last = rendered.at(-1);
    const blocked = last?.role === "tool" && shape.strictAfterResults;
    if (message.type === "assistant") {
      const reasoning = shape.reasoning ? message.thinking.trim() : "";
      rendered.push({
        ...assistantMessage(message, mark),
        ...(reasoning && { reasoning_content: mark(reasoning) }),
      });
    } else if (message.type === "result") {
      const { text, callId, name } = message;
      rendered.push({
        role: "tool",
        content: mark(text),
        tool_call_id: safeId(callId),
        name: safeName(name),
      });
    } else if (last?.role === "user" || (last && blocked && message.type === "note")) {
      last.content += mark(`\n\n${message.text}`);
    } else {
      rendered.push(...(blocked ? [BRIDGE] : []), { role: "user", content: mark(message.text) });
    }
  }
  return rendered;
}

function assistantMessage({ text, calls }: AssistantMessage, mark: Mark): TemplateMessage {
  if (calls.length === 0) {
    return { role: "assistant", content: mark(text) };
  }
  return {
    role: "assistant",
    content: text === "" ? "" : mark(text),
    tool_calls: calls.map((call) => ({
      id: safeId(call.id),
      type: "function",
      function: { name: safeName(call.name), arguments: markArguments(call, mark) },
    })),
  };
}

function markArguments(call: ToolCall, mark: Mark): string {
  return JSON.stringify(markStrings(parseJsonObject(call.arguments) ?? {}, mark));
}

function markStrings(value: unknown, mark: Mark): unknown {
  if (Array.isArray(value)) {
    return value.map((item) => markStrings(item, mark));
  }
  if (isJsonObject(value)) {
    return Object.fromEntries(
      Object.entries(value).map(([key, item]) => [safeName(key), markStrings(item, mark)]),
    );
  }
  return typeof value === "string" ? mark(value) : value;
}

/** Spreads a reply with several calls over several replies, each followed by its result. */
function oneCallAtATime(messages: Message[]): Message[] {
  const waiting = new Map<string, AssistantMessage>();
  return messages.flatMap((message): Message[] => {
    if (message.type === "result") {
      return withOwnCall(message, waiting);
    }
    if (message.type !== "assistant") {
      return [message];
    }
    waiting.clear();
    for (const call of message.calls.slice(1)) {
      waiting.set(call.id, { ...message, text: "", thinking: "", calls: [call] });
    }
    return [{ ...message, calls: message.calls.slice(0, 1) }];
  });
}

function withOwnCall(result: ResultMessage, waiting: Map<string, AssistantMessage>): Message[] {
  const call = waiting.get(result.callId);
  return call === undefined ? [result] : [call, result];
}

/** Names are rendered as the template's own text, and they come from a model. */
export function safeName(name: string): string {
  return name.replaceAll(/[^\w.-]/g, "_");
}

/** Mistral's templates insist on nine letters or digits. Kimi's model writes ids of its own form. */
function safeId(id: string): string {
  return /^([a-z0-9]{9}|functions\.[\w.-]+:\d+)$/i.test(id) ? id : callIdFrom(id);
}
