import {
  type AssistantMessage,
  type Image,
  type Message,
  type ResultMessage,
  type ToolCall,
  callIdFrom,
} from "../../core/conversation.ts";
import { imageAsText } from "../../core/images.ts";
import { type JsonObject, parseJsonObject } from "../../core/json.ts";
import { pastLength } from "../../core/reasoning.ts";
import { countOf } from "./fields.ts";
import type { Exchange } from "./protocol.ts";

export interface UserTurn {
  role: "user";
  text: string;
  images: Image[];
  /** Whether the person spoke, rather than plank alone. */
  typed: boolean;
}

export interface AssistantTurn {
  role: "assistant";
  text: string;
  thinking: string;
  /** Their ids are unique and their arguments are a JSON object. */
  calls: ToolCall[];
  /** Empty unless this same model wrote the turn. */
  wire: JsonObject;
  /** Its reasoning is not to be sent, in any form. */
  dropsReasoning: boolean;
}

interface ResultsTurn {
  role: "results";
  results: ResultMessage[];
}

export type Turn = UserTurn | AssistantTurn | ResultsTurn;

/** Strict templates and Anthropic's API refuse an assistant turn that says nothing. */
export const NO_REPLY = "(no reply)";
const INTERRUPTED = "(interrupted)";

const PORTABLE_ID = /^[\w-]{1,40}$/;
const MISTRAL_ID = /^[a-zA-Z\d]{9}$/;

/** The conversation with neighbours merged. A turn depends only on what came before, so history never shifts. */
export function toTurns(exchange: Pick<Exchange, "request" | "origin" | "quirks">): Turn[] {
  const { request, origin, quirks } = exchange;
  const turns: Turn[] = [];
  const ids = new CallIds(quirks.has("strictTurns"));
  const opening: Message = { type: "note", text: request.prefix.project };
  const messages = quirks.has("noImages") ? request.messages.map(withoutImages) : request.messages;
  const past = sendsPastReasoning(exchange) ? 0 : pastLength(messages);
  for (const [position, message] of [opening, ...messages].entries()) {
    if (message.type === "assistant") {
      prompt(turns);
      turns.push({ ...assistantTurn(message, origin, ids), dropsReasoning: position <= past });
    } else if (message.type === "result") {
      addResult(turns, { ...message, callId: ids.answer(message.callId), text: message.text.toWellFormed() });
    } else {
      const typed = message.type === "user";
      const images = message.images ?? [];
      addUser(turns, { role: "user", text: message.text.toWellFormed(), images, typed });
    }
  }
  prompt(turns);
  return turns;
}

export function sendsPastReasoning({ request, quirks }: Pick<Exchange, "request" | "quirks">): boolean {
  return request.keepReasoning !== false || quirks.has("needsPastReasoning");
}

/** Cuts a reply's text back into the `parts` that it came in. The last takes the rest, as recovery may have mended it. */
export function textPieces(text: string, parts: JsonObject[]): string[] {
  let start = 0;
  return parts.map(({ length }, position) => {
    const piece = text.slice(
      start,
      position === parts.length - 1 ? undefined : start + (countOf(length) ?? 0),
    );
    start += piece.length;
    return piece.toWellFormed();
  });
}

export function dataUrl({ mediaType, base64 }: Image): string {
  return `data:${mediaType};base64,${base64}`;
}

/** A reply needs something to answer. After a reply of its own, a server would continue that one instead. */
function prompt(turns: Turn[]): void {
  if ((turns.at(-1)?.role ?? "assistant") === "assistant") {
    turns.push({ role: "user", text: "(continue)", images: [], typed: false });
  }
}

function withoutImages(message: Message): Message {
  if (!("images" in message) || !message.images?.length) {
    return message;
  }
  return { ...message, images: [], text: [message.text, ...message.images.map(imageAsText)].join("\n") };
}

export function addUser(turns: Turn[], turn: UserTurn): void {
  const last = turns.at(-1);
  if (last?.role === "user") {
    last.text = [last.text, turn.text].filter(Boolean).join("\n\n");
    last.images = [...last.images, ...turn.images];
    last.typed ||= turn.typed;
  } else if (turn.text.trim() !== "" || turn.images.length > 0) {
    turns.push(turn);
  }
}

/** Results must follow their calls at once, so they go ahead of any note that came between. */
function addResult(turns: Turn[], result: ResultMessage): void {
  const position = turns.findLastIndex((turn) => turn.role === "assistant") + 1;
  const turn = turns[position];
  if (turn?.role === "results") {
    turn.results.push(result);
  } else {
    turns.splice(position, 0, { role: "results", results: [result] });
  }
}

function assistantTurn(
  message: AssistantMessage,
  origin: string,
  ids: CallIds,
): Omit<AssistantTurn, "dropsReasoning"> {
  const own = message.wire?.origin === origin;
  const calls = ids.assign(message.calls, own).map(({ id, name, arguments: args }) => ({
    id,
    name: name.replaceAll(/[^\w-]/g, "_").slice(0, 64) || "unnamed",
    // A server parses past arguments, and one bad call would fail every later request.
    arguments: parseJsonObject(args) === undefined ? "{}" : args.toWellFormed(),
  }));
  const isSilenced = message.stop === "interrupted" && message.text.trim() === "" && calls.length === 0;
  const text = isSilenced ? INTERRUPTED : message.text.toWellFormed();
  const wire = (own && message.wire) || {};
  return { role: "assistant", text, thinking: message.thinking.toWellFormed(), calls, wire };
}

/** Gives each call an id that the server accepts and has not seen, and its result the same one. */
class CallIds {
  readonly #strict: boolean;
  readonly #used = new Set<string>();
  #unanswered: { stored: string; sent: string }[] = [];

  constructor(strict: boolean) {
    this.#strict = strict;
  }

  assign(calls: ToolCall[], own: boolean): ToolCall[] {
    this.#unanswered = [];
    return calls.map((call) => {
      const acceptable = this.#strict ? MISTRAL_ID.test(call.id) : own || PORTABLE_ID.test(call.id);
      const sent =
        acceptable && !this.#used.has(call.id) ? call.id : callIdFrom(`${this.#used.size}:${call.id}`);
      this.#used.add(sent);
      this.#unanswered.push({ stored: call.id, sent });
      return { ...call, id: sent };
    });
  }

  answer(stored: string): string {
    const position = this.#unanswered.findIndex((entry) => entry.stored === stored);
    return position < 0 ? stored : (this.#unanswered.splice(position, 1)[0]?.sent ?? stored);
  }
}
