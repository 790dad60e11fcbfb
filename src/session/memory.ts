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
