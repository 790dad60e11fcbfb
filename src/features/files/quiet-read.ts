import type { Host } from "../../agent/host.ts";
import type { Conversation } from "../../core/conversation.ts";
import type { Emit } from "../../core/events.ts";
import { Pager } from "../../core/pager.ts";
import type { Turn } from "../../core/turn.ts";
import { realPath } from "../../platform/paths.ts";
import { memoryConversation } from "../../session/memory.ts";

/** An ordinary `read`, noted as read in the conversation, that asks nothing and leaves the messages and `more` as they were. */
export async function readQuietly(
  host: Host,
  path: string,
  turn: Turn,
  emit: Emit = () => {},
): Promise<string | undefined> {
  if (!host.mayRead(realPath(turn.cwd, path))) {
    return undefined;
  }
  const conversation: Conversation = {
    ...memoryConversation(turn.conversation.prefix()),
    state: (key) => turn.conversation.state(key),
    setState: (key, value) => turn.conversation.setState(key, value),
  };
  const call = { id: `reread_${crypto.randomUUID()}`, name: "read", arguments: JSON.stringify({ path }) };
  await host.agent.dispatch([call], { ...turn, conversation, pager: new Pager(), emit });
  const result = conversation.messages().find((message) => message.type === "result");
  return result?.ok ? result.text : undefined;
}
