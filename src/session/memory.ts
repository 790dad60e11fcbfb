import type { Conversation, Message, Prefix } from "../core/conversation.ts";

/** A conversation that is kept nowhere else. */
export function memoryConversation(initialPrefix: Prefix): Conversation {
  const states = new Map<string, unknown>();
  let prefix = initialPrefix;
  let messages: Message[] = [];
  return {
    id: Bun.randomUUIDv7(),
    prefix: () => prefix,
    messages: () => messages,
    append(message) {
      messages.push(message);
    },
    rebuild(_reason, replacement, newPrefix = prefix) {
      messages = [...replacement];
      prefix = newPrefix;
    },
    state: (key) => states.get(key),
    setState(key, value) {
      states.set(key, value);
    },
  };
}

/** Starts as `original` stands, and takes changes that never reach it. */
export function scratchCopy(original: Conversation): Conversation {
  const copy = memoryConversation(original.prefix());
  const changed = new Map<string, unknown>();
  copy.rebuild("copy", [...original.messages()]);
  return {
    ...copy,
    state: (key) => (changed.has(key) ? changed.get(key) : original.state(key)),
    setState: (key, value) => void changed.set(key, value),
  };
}
