import type { Conversation, Message, ToolCall } from "../../../core/conversation.ts";
import { isImagePath } from "../../../core/images.ts";
import { estimateTokens } from "../../../core/text.ts";
import type { Turn } from "../../../core/turn.ts";
import { findMentions, findPastedImages } from "./mentions.ts";

/** The rest of the window is left for the conversation and the answer. */
const MOST_SHARE_OF_WINDOW = 1 / 3;
const TOKENS_PER_IMAGE = 400;

export interface AttachmentParts {
  dispatch(calls: ToolCall[], turn: Turn): Promise<void>;
}

/** Appends a note for each file that `text` mentions. Each is an ordinary call, so the gate decides. */
export async function attachMentions(parts: AttachmentParts, text: string, turn: Turn): Promise<void> {
  const paths = new Set([...findMentions(text, turn.cwd), ...findPastedImages(text, turn.cwd)]);
  await attachFiles(parts, [...paths], turn);
}

export async function attachFiles(parts: AttachmentParts, given: string[], turn: Turn): Promise<void> {
  const paths = [...given];
  let room = turn.contextWindow * MOST_SHARE_OF_WINDOW;
  while (room > 0 && paths.length > 0 && !turn.signal.aborted) {
    const path = paths.shift() ?? "";
    const name = isImagePath(path) ? "view_image" : "read";
    const call = { id: `attach_${crypto.randomUUID()}`, name, arguments: JSON.stringify({ path }) };
    const conversation = redirect(turn.conversation, (message) => {
      if (message.type !== "result") {
        return message;
      }
      room -= estimateTokens(message.text) + (message.images?.length ?? 0) * TOKENS_PER_IMAGE;
      const opening = message.ok ? `The user attached ${path}:` : `${path} could not be attached.`;
      const images = message.images && { images: message.images };
      return { type: "note", text: `${opening}\n${message.text}`.toWellFormed(), ...images };
    });
    await parts.dispatch([call], { ...turn, conversation });
  }
  if (paths.length > 0 && room <= 0) {
    turn.emit({ type: "notice", level: "warning", text: `No room to attach ${paths.join(", ")}.` });
  }
}

/** The model made no call, so a result would have nothing to answer: it is stored as `convert` makes it. */
function redirect(conversation: Conversation, convert: (message: Message) => Message): Conversation {
  return {
    id: conversation.id,
    prefix: () => conversation.prefix(),
    messages: () => conversation.messages(),
    append: (message) => conversation.append(convert(message)),
    rebuild: (...parts) => conversation.rebuild(...parts),
    state: (key) => conversation.state(key),
    setState: (key, value) => conversation.setState(key, value),
  };
}
