import type { Message, Prefix, ResultMessage, ToolCall } from "../core/conversation.ts";
import type { Entry } from "./format.ts";

/** What a branch of the log adds up to. */
export interface Context {
  /** Undefined only when damage took the entry that held it. */
  prefix: Prefix | undefined;
  messages: Message[];
  states: Map<string, unknown>;
}

const INTERRUPTED =
  "Tool error: interrupted before its result was saved. It may have run in full, in part or not at all: check before repeating it.";

export function deriveContext(branch: Entry[]): Context {
  const context: Context = { prefix: undefined, messages: [], states: new Map() };
  for (const entry of branch) {
    applyEntry(context, entry);
  }
  return { ...context, messages: pairCalls(context.messages) };
}

export function applyEntry(context: Context, entry: Entry): void {
  if (entry.type === "message") {
    context.messages.push(entry.message);
  } else if (entry.type === "state") {
    context.states.set(entry.key, entry.value);
  } else if (entry.type === "prefix") {
    context.prefix = entry.prefix;
  } else if (entry.type === "rebuild") {
    context.messages = [...entry.messages];
    context.prefix = entry.prefix ?? context.prefix;
  }
}

/**
 * Servers reject a call with no result, and a result with no call. A crash leaves the first, and damage
 * either. The repair depends on the messages alone, so every later load gives the same prompt.
 */
function pairCalls(messages: Message[]): Message[] {
  const paired: Message[] = [];
  let unanswered: ToolCall[] = [];
  let resultsEnd = 0;
  for (const message of messages) {
    if (message.type === "assistant") {
      paired.splice(resultsEnd, 0, ...unanswered.map(interrupted));
      unanswered = [...message.calls];
      resultsEnd = paired.push(message);
    } else if (message.type !== "result") {
      paired.push(message);
    } else if (takeCall(unanswered, message.callId)) {
      resultsEnd = paired.push(message);
    } else {
      paired.push({ type: "note", text: `An earlier ${message.name} call returned:\n${message.text}` });
    }
  }
  paired.splice(resultsEnd, 0, ...unanswered.map(interrupted));
  return paired;
}

function takeCall(calls: ToolCall[], id: string): boolean {
  const index = calls.findIndex((call) => call.id === id);
  return index !== -1 && calls.splice(index, 1).length > 0;
}

function interrupted({ id, name }: ToolCall): ResultMessage {
  return { type: "result", callId: id, name, ok: false, text: INTERRUPTED };
}
