// What a template is shown in place of the history, when only what it writes after one message is wanted.
import type { Message } from "../../../core/conversation.ts";

/** A conversation, and the place of the message that the template is asked about. */
export interface Outline {
  messages: readonly Message[];
  index: number;
}

/**
 * Leaves out the middle of the history, so that a step costs the same however long the conversation is.
 * A step is a reply and what follows it, and whole steps can go without breaking the order of roles. What stays is what
 * templates look back at: the opening, the first reply with calls and the first without, and the last two steps.
 */
export function shortened({ messages, index }: Outline): Outline {
  const replies = messages.flatMap(({ type }, at) => (type === "assistant" && at <= index ? [at] : []));
  const firsts = [true, false].map((calls) => replies.find((at) => hasCalls(messages[at]) === calls));
  const keptSteps = new Set([...firsts, ...replies.slice(-2)]);
  let keeping = true;
  const kept = messages.filter(({ type }, at) => {
    keeping = type === "assistant" ? at > index || keptSteps.has(at) : keeping;
    return keeping;
  });
  return { messages: kept, index: index - (messages.length - kept.length) };
}

function hasCalls(message: Message | undefined): boolean {
  return message?.type === "assistant" && message.calls.length > 0;
}

/** Each kind of step is both among those that `shortened` leaves out and after the anchor, where any count of them would show. */
export function trialOutline(): Outline {
  const step = (kind: string, number: number): Message[] => {
    const call = { id: `trial000${number}`, name: "trial", arguments: "{}" };
    const reply = {
      type: "assistant",
      text: "",
      thinking: "",
      calls: [call],
      stop: "done",
    } satisfies Message;
    return kind === "call"
      ? [reply, { type: "result", callId: call.id, name: call.name, ok: true, text: "." }]
      : [
          { ...reply, text: ".", calls: [] },
          { type: "user", text: "." },
        ];
  };
  const steps = ["call", "answer", "call", "answer", "call", "call", "call", "answer"].flatMap(step);
  return { messages: [{ type: "user", text: "." }, ...steps], index: 11 };
}

/** Keeps the role, call names and ids, which templates count and look up, and drops the bulk. */
export function hollow(message: Message): Message {
  if (message.type !== "assistant") {
    return { ...message, text: "." };
  }
  const calls = message.calls.map((call) => ({ ...call, arguments: "{}" }));
  return { ...message, text: calls.length > 0 ? "" : ".", thinking: "", calls };
}

/** The anchor goes in the first call: a template that takes one call at a time ends the reply there. */
export function anchored(reply: Message, anchor: string): Message {
  if (reply.type !== "assistant") {
    return { ...reply, text: anchor };
  }
  if (reply.calls.length === 0) {
    return { ...reply, text: anchor, thinking: "" };
  }
  const calls = reply.calls.map((call, index) => ({
    ...call,
    arguments: JSON.stringify(index === 0 ? { anchor } : {}),
  }));
  return { ...reply, text: "", thinking: "", calls };
}
