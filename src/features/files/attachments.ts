import { statSync } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { unescape as decodePercent } from "node:querystring";
import type { Host } from "../../agent/host.ts";
import type { Agent } from "../../agent/loop.ts";
import type { Conversation, Message } from "../../core/conversation.ts";
import type { Emit } from "../../core/events.ts";
import { isImagePath } from "../../core/images.ts";
import { Pager } from "../../core/page.ts";
import { estimateTokens } from "../../core/text.ts";
import type { ToolOutput } from "../../core/tool.ts";
import type { Turn } from "../../core/turn.ts";
import { realPath } from "../../platform/paths.ts";
import { memoryConversation } from "../../session/memory.ts";

/** The rest of the window is left for the conversation and the answer. */
const MOST_SHARE_OF_WINDOW = 1 / 3;
const TOKENS_PER_IMAGE = 400;

/** An `@` that starts a word, so never that of an address. A space in the path is quoted or escaped. */
const MENTION = /(?<=^|[\s(])@(?:"([^"\n]{1,1024})"|((?:\\ |\S){1,1024}))/g;
/** What a terminal types for a dropped file: its whole path, quoted or escaped, or its URL. */
const PASTED =
  /(?<=^|[\s(])(?:(["'])(~?\/[^\n]{1,1024}?)\1|((?:file:\/\/|~)?\/(?:\\.|[^ \t\r\n\\]){1,1024}))/g;
const CLOSING_PUNCTUATION = /[.,;:!?)'"]+$|'s$/;

/** Appends a note for each file that `text` mentions. Each is an ordinary call, so the gate decides. */
export async function attachMentions(agent: Agent, text: string, turn: Turn): Promise<void> {
  const paths = new Set([...findMentions(text, turn.cwd), ...findPastedImages(text, turn.cwd)]);
  await attachFiles(agent, [...paths], turn);
}

export async function attachFiles(agent: Agent, given: string[], turn: Turn): Promise<void> {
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
      const opening = message.ok ? attachmentHeading(path) : `${path} could not be attached.`;
      const images = message.images && { images: message.images };
      return { type: "note", text: `${opening}\n${message.text}`.toWellFormed(), ...images };
    });
    await agent.dispatch([call], { ...turn, conversation });
  }
  if (paths.length > 0 && room <= 0) {
    turn.emit({ type: "notice", level: "warning", text: `No room to attach ${paths.join(", ")}.` });
  }
}

export function attachmentHeading(path: string): string {
  return `The user attached ${path}:`;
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

/** The paths that `text` names with `@`. A folder counts only with its final slash. */
export function findMentions(text: string, cwd: string): string[] {
  const paths = [...text.matchAll(MENTION)].flatMap(([, quoted, bare = ""]) => {
    const word = quoted ?? bare.replaceAll("\\ ", " ");
    return [word, word.replace(CLOSING_PUNCTUATION, "")].find((path) => isAttachable(path, cwd)) ?? [];
  });
  return [...new Set(paths)];
}

/** A relative path without `@` is only talk about a file. */
export function findPastedImages(text: string, cwd: string): string[] {
  return [...text.matchAll(PASTED)]
    .map(([, , quoted, bare = ""]) => quoted ?? unescapePath(bare.replace(CLOSING_PUNCTUATION, "")))
    .filter((path) => isImagePath(path) && isAttachable(path, cwd));
}

function unescapePath(word: string): string {
  return word.startsWith("file://")
    ? decodePercent(word.slice("file://".length))
    : word.replaceAll(/\\(.)/g, "$1");
}

function isAttachable(path: string, cwd: string): boolean {
  try {
    const entry = statSync(resolve(cwd, path.replace(/^~(?=\/)/, homedir)));
    return path.endsWith("/") ? entry.isDirectory() : entry.isFile();
  } catch {
    return false;
  }
}

/** An ordinary `read`, noted as read in the conversation, that asks nothing and leaves the messages and `more` as they were. */
export async function readQuietly(
  host: Host,
  path: string,
  turn: Turn,
  emit: Emit = () => {},
): Promise<ToolOutput | undefined> {
  if (!host.mayRead(realPath(turn.cwd, path))) {
    return undefined;
  }
  const conversation: Conversation = {
    ...memoryConversation(turn.conversation.prefix()),
    state: (key) => turn.conversation.state(key),
    setState: (key, value) => turn.conversation.setState(key, value),
  };
  const call = { id: `reread_${crypto.randomUUID()}`, name: "read", arguments: JSON.stringify({ path }) };
  let output: ToolOutput | undefined;
  const watch: Emit = (event) => {
    output = event.type === "tool_result" && event.ok ? event : output;
    emit(event);
  };
  await host.agent.dispatch([call], { ...turn, conversation, pager: new Pager(), emit: watch });
  return output;
}
