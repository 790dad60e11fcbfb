import type { Host } from "../../agent/host.ts";
import type { Agent } from "../../agent/loop.ts";
import type { Conversation, Message } from "../../core/conversation.ts";
import type { Emit } from "../../core/events.ts";
import { isImagePath } from "../../core/images.ts";
import { Pager } from "../../core/page.ts";
import { estimateTokens, listSome } from "../../core/text.ts";
import type { ToolOutput } from "../../core/tool.ts";
import type { Turn } from "../../core/turn.ts";
import { realPath } from "../../platform/paths.ts";
import { memoryConversation } from "../../session/memory.ts";
import { type Lines, findMentions, findPastedImages, isAttachable, splitLines } from "./mentions.ts";

/** The rest of the window is left for the conversation and the answer. */
const MOST_SHARE_OF_WINDOW = 1 / 3;
const TOKENS_PER_SCALED_IMAGE = 400;
const MOST_MISSED = 5;

/** Appends a note for each file that `text` mentions. Each is an ordinary call, so the gate decides. */
export async function attachMentions(agent: Agent, text: string, turn: Turn): Promise<void> {
  const { found, missed } = findMentions(text, turn.cwd);
  if (missed.length > 0) {
    const names = missed.map((word) => `@${word}`);
    const folder = missed.slice(0, MOST_MISSED).find((word) => isAttachable(`${word}/`, turn.cwd));
    const advice = folder === undefined ? "" : ` A folder needs its slash: @${folder}/`;
    warn(turn, `No file matches ${listSome(names, MOST_MISSED)}. Sent as text.${advice}`);
  }
  await attachFiles(agent, [...new Set([...found, ...findPastedImages(text, turn.cwd)])], turn);
}

/** A path may end in the lines that are wanted, as `:10-20`. */
export async function attachFiles(agent: Agent, given: string[], turn: Turn): Promise<void> {
  const paths = [...given];
  let room = turn.contextWindow * MOST_SHARE_OF_WINDOW;
  while (room > 0 && paths.length > 0 && !turn.signal.aborted) {
    room -= await attach(agent, paths.shift() ?? "", turn);
  }
  if (paths.length > 0 && room <= 0) {
    warn(turn, `No room to attach ${paths.join(", ")}.`);
  }
}

/** Returns the tokens that it took. */
async function attach(agent: Agent, given: string, turn: Turn): Promise<number> {
  const { path, lines } = splitLines(given, turn.cwd);
  const name = isImagePath(path) ? "view_image" : "read";
  const range = name === "read" &&
    lines && { start_line: lines.first, max_lines: lines.last - lines.first + 1 };
  const call = { id: `attach_${crypto.randomUUID()}`, name, arguments: JSON.stringify({ path, ...range }) };
  let tokens = 0;
  const conversation = redirect(turn.conversation, (message) => {
    if (message.type !== "result") {
      return message;
    }
    tokens = estimateTokens(message.text) + (message.images?.length ?? 0) * TOKENS_PER_SCALED_IMAGE;
    const opening = message.ok ? attachmentHeading(given) : `${given} could not be attached.`;
    const images = message.images && { images: message.images };
    return { type: "note", text: `${opening}\n${message.text}`.toWellFormed(), ...images };
  });
  const emit: Emit = (event) => {
    turn.emit(event);
    const cut = event.type === "tool_result" && describeCut(event, lines);
    if (cut) {
      warn(turn, `${given} was cut ${cut}. The model can read the rest.`);
    }
  };
  await agent.dispatch([call], { ...turn, conversation, emit });
  return tokens;
}

function describeCut({ page, extents = [] }: ToolOutput, wanted: Lines | undefined): string | undefined {
  if (page === undefined) {
    const listing = extents.find(({ last, total = last }) => last < total);
    return listing && `after ${listing.last} of its ${listing.total} entries`;
  }
  const { next, clipped } = page;
  if (next !== undefined && next.line <= (wanted?.last ?? Infinity)) {
    return next.column === undefined ? `after line ${next.line - 1}` : `within line ${next.line}`;
  }
  return clipped?.length ? `within line ${clipped[0]}` : undefined;
}

function warn(turn: Turn, text: string): void {
  turn.emit({ type: "notice", level: "warning", text });
}

export function attachmentHeading(path: string): string {
  return `The user attached ${path}:`;
}

/** The model made no call, so a result would have nothing to answer: it is stored as `convert` makes it. */
export function redirect(conversation: Conversation, convert: (message: Message) => Message): Conversation {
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
