// What a branch of the log adds up to.
import type { Message, Prefix, ResultMessage, ToolCall } from "../core/conversation.ts";
import type { Change } from "./format.ts";

export interface Context {
  /** Undefined only when damage took the entry that held it. */
  prefix?: Prefix;
  messages: Message[];
  states: Map<string, unknown>;
  lastCheckpoint?: string;
  /** These two count what a rebuild has replaced, too. */
  messageCount: number;
  lastPrompt?: string;
}

const INTERRUPTED =
  "Tool error: interrupted before its result was saved. It may have run in full, in part or not at all: check before repeating it.";

/** `branch` comes newest first, so that whatever has been replaced is dropped as soon as it is read. */
export function deriveContext(branch: Iterable<Change>): Context {
  const context: Context = { messages: [], states: new Map(), messageCount: 0 };
  let rebuilt: Message[] | undefined;
  for (const entry of branch) {
    if (entry.type === "message") {
      context.messageCount += 1;
      context.lastPrompt ??= promptOf(entry.message);
      if (rebuilt === undefined) {
        context.messages.push(entry.message);
      }
    } else if (entry.type === "state" && !context.states.has(entry.key)) {
      context.states.set(entry.key, entry.value);
    } else if (entry.type === "prefix") {
      context.prefix ??= entry.prefix;
    } else if (entry.type === "rebuild") {
      rebuilt ??= entry.messages;
      context.prefix ??= entry.prefix;
    } else if (entry.type === "checkpoint") {
      context.lastCheckpoint ??= entry.name;
    }
  }
  return { ...context, messages: pairCalls([...(rebuilt ?? []), ...context.messages.reverse()]) };
}

export function applyChange(context: Context, change: Change): void {
  if (change.type === "message") {
    context.messages.push(change.message);
    context.messageCount += 1;
    context.lastPrompt = promptOf(change.message) ?? context.lastPrompt;
  } else if (change.type === "state") {
    context.states.set(change.key, change.value);
  } else if (change.type === "prefix") {
    context.prefix = change.prefix;
  } else if (change.type === "rebuild") {
    context.messages = [...change.messages];
    context.prefix = change.prefix ?? context.prefix;
  } else if (change.type === "checkpoint") {
    context.lastCheckpoint = change.name;
  }
}

function promptOf({ type, text }: Message): string | undefined {
  return type === "user" ? text : undefined;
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
