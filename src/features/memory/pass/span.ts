import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import type { Host } from "../../../agent/host.ts";
import type { Conversation, Message } from "../../../core/conversation.ts";
import type { Generation } from "../../../core/engine.ts";
import { ContextOverflow } from "../../../core/failure.ts";
import { parseJsonObject } from "../../../core/json.ts";
import { headWithin, tailWithin } from "../../../core/text.ts";
import { namesIn } from "../../../platform/disk-cache.ts";
import { type Lock, tryLock } from "../../../platform/lock.ts";
import { writeAtomically } from "../../../platform/paths.ts";

const position = z.object({ count: z.int().min(1), mark: z.string() });

const storedSpan = z.object({
  version: z.literal(1),
  /** What the user and the model said, for a session that no longer holds the messages. */
  text: z.string(),
  /** The server that has seen this text, or nothing if it has not left this machine. */
  server: z.string().optional(),
  /** Where the span lies in its session. `opening` is how its first message starts. */
  place: z.object({ session: z.string(), end: position, opening: z.string() }).optional(),
  /** How many queued spans were joined into this one. */
  parts: z.int().default(1),
  /** The gate's verdict, once there is one. */
  gate: z.enum(["passed", "held"]).optional(),
  failures: z.int().default(0),
});

/** A part of a conversation that no pass has read. */
export type Span = z.infer<typeof storedSpan>;

const CURSOR = "memory.cursor";
const SPAN_TOKENS = 8000;
/** A pasted log or a long answer says what it is about at its start. */
const MESSAGE_TOKENS = 600;
const OPENING_TOKENS = 30;

export interface Queued {
  name: string;
  span: Span;
}

/** Scripts can queue spans for ever, and nobody wants an hour of passes after them. */
const MOST_SPANS = 20;
const SPAN_NAME = /^\d+-[0-9a-f]{8}\.json$/;

/** The messages since the last span, if they hold at least `turns` finished turns. */
export function unreadSpan(conversation: Conversation, turns: number): Span | undefined {
  const messages = conversation.messages();
  const unread = messages.slice(firstUnread(messages, conversation.state(CURSOR)));
  const first = unread.find(({ type }) => type === "user");
  const count = messages.findLastIndex(endsTurn) + 1;
  if (first === undefined || unread.filter(endsTurn).length < turns) {
    return undefined;
  }
  const end = { count, mark: markOf(messages[count - 1]) };
  const place = { session: conversation.id, end, opening: headWithin(first.text, OPENING_TOKENS) };
  return { version: 1, text: transcribe(unread), place, parts: 1, failures: 0 };
}

export function markRead(conversation: Conversation, { place }: Span): void {
  conversation.setState(CURSOR, place?.end);
}

/** Compaction moves the last message that was read, or drops it along with all before it. */
function firstUnread(messages: readonly Message[], stored: unknown): number {
  const cursor = position.safeParse(stored).data;
  return (
    messages.slice(0, cursor?.count ?? 0).findLastIndex((message) => markOf(message) === cursor?.mark) + 1
  );
}

/** The conversation up to the end of the span, if it still holds the span where it was. */
function messagesThrough({ place }: Span, conversation: Conversation): Message[] | undefined {
  const messages = conversation.messages().slice(0, place?.end.count);
  const holds =
    place?.session === conversation.id && markOf(messages[place.end.count - 1]) === place.end.mark;
  return holds ? messages : undefined;
}

export function joinSpans(earlier: Span, later: Span): Span {
  const isOneSession = earlier.place !== undefined && earlier.place.session === later.place?.session;
  return {
    ...later,
    text: tailWithin(`${earlier.text}\n\n${later.text}`, SPAN_TOKENS),
    server: earlier.server === later.server ? later.server : undefined,
    place:
      isOneSession && later.place ? { ...later.place, opening: earlier.place?.opening ?? "" } : undefined,
    parts: earlier.parts + later.parts,
  };
}

export function endsTurn(message: Message): boolean {
  return message.type === "assistant" && message.calls.length === 0 && message.stop !== "interrupted";
}

/** Tool results are left out: they are the repository's words, and may hold secrets. */
export function transcribe(messages: readonly Message[]): string {
  const said = messages
    .filter((message) => message.type === "user" || endsTurn(message))
    .map(
      ({ type, text }) => `${type === "user" ? "User" : "Assistant"}: ${headWithin(text, MESSAGE_TOKENS)}`,
    );
  return tailWithin(said.join("\n\n"), SPAN_TOKENS);
}

function markOf(message: Message | undefined): string {
  return Bun.hash(`${message?.type} ${message?.text}`).toString(16);
}

/** One project's spans, oldest first, a file each. They outlive the session that queued them. */
export class SpanQueue {
  readonly #folder: string;

  constructor(home: string, projectRoot: string) {
    this.#folder = join(
      home,
      "memory-queue",
      Bun.CryptoHasher.hash("sha256", projectRoot, "hex").slice(0, 16),
    );
  }

  add(span: Span): void {
    const names = this.#names();
    const number = Math.max(Date.now(), Number.parseInt(names.at(-1) ?? "0", 10) + 1);
    this.save({ name: `${number}-${crypto.randomUUID().slice(0, 8)}.json`, span });
    for (const name of names.slice(0, 1 - MOST_SPANS)) {
      this.remove(name);
    }
  }

  list(): Queued[] {
    return this.#names().flatMap((name) => {
      const span = this.#read(name);
      return span === undefined ? [] : [{ name, span }];
    });
  }

  save({ name, span }: Queued): void {
    writeAtomically(join(this.#folder, name), JSON.stringify(span));
  }

  remove(name: string): void {
    rmSync(join(this.#folder, name), { force: true });
  }

  /** One session at a time works through the queue. */
  claim(): Lock | undefined {
    return tryLock(join(this.#folder, "lock"));
  }

  #names(): string[] {
    return namesIn(this.#folder, SPAN_NAME).sort();
  }

  #read(name: string): Span | undefined {
    try {
      return storedSpan.safeParse(parseJsonObject(readFileSync(join(this.#folder, name), "utf8"))).data;
    } catch {
      return undefined;
    }
  }
}

export const MEMORY_LANE = "memory";

/**
 * Puts a question about a span. While the conversation holds the span, the question follows it there and is
 * all that the model reads. The request depends on nothing later, so a retry resumes from the same prefill.
 */
export async function askAbout<Answer>(
  host: Host,
  span: Span,
  question: string,
  signal: AbortSignal,
  send: (generation: Generation) => Promise<Answer>,
): Promise<Answer> {
  const conversation = host.conversation();
  const ask = (earlier: Message[], subject: string) => {
    const messages: Message[] = [...earlier, { type: "note", text: `${subject}\n${question.trim()}` }];
    return send({
      request: { ...host.request(conversation, MEMORY_LANE), messages, toolChoice: "none", background: true },
      emit: (event) => (event.type === "progress" || event.type === "speed") && host.emit(event),
      signal,
    });
  };
  const asText = () => {
    const text = tailWithin(span.text, (host.engines.info?.contextWindow ?? Infinity) / 4);
    return ask(
      [],
      `Consider this earlier conversation, and do not continue it:\n<conversation>\n${text}\n</conversation>`,
    );
  };
  const live = messagesThrough(span, conversation);
  if (live === undefined) {
    return asText();
  }
  const subject = `Consider the conversation from the user's message that starts ${JSON.stringify(span.place?.opening)}.`;
  return ask(live, subject).catch((error: unknown) => {
    if (error instanceof ContextOverflow) {
      return asText();
    }
    throw error;
  });
}
