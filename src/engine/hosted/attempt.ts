import type { AssistantMessage } from "../../core/conversation.ts";
import type { Generation } from "../../core/engine.ts";
import type { StreamEvent } from "../../core/events.ts";
import { errorCode } from "../../core/failure.ts";
import { type JsonObject, parseJsonObject } from "../../core/json.ts";
import { isUnreadableCall } from "./diagnose.ts";
import { objectOf, textOf } from "./fields.ts";
import type { Exchange, Protocol } from "./protocol.ts";
import type { Reply } from "./reply.ts";
import { ServerError, refusal, unreadable } from "./server-error.ts";
import type { Server } from "./server.ts";
import { expectedPrompt } from "./window.ts";

interface Attempt extends Omit<Generation, "request"> {
  exchange: Exchange;
  reply: Reply;
}

/** Headless runs show no progress, so a long wait also gets one notice. */
const NOTICE_AFTER_SECONDS = 30;
const LAST_EVENTS = ["message_stop", "response.completed", "response.incomplete"];

/** Sends one request and reads its reply to the end, or to an abort. */
export async function attempt(server: Server, protocol: Protocol, given: Attempt): Promise<AssistantMessage> {
  const { exchange, reply, signal, emit } = given;
  const url = server.baseUrl + protocol.route(exchange);
  const reader = protocol.read(reply, exchange);
  using silence = new SilenceTimer(server.timeoutSeconds, emit);
  try {
    const response = await protocol.send(exchange, AbortSignal.any([signal, silence.signal]));
    for await (const event of readEvents(silence.watch(response.body), url)) {
      signal.throwIfAborted();
      silence.reset();
      reader.take(event);
    }
  } catch (error) {
    // A broken connection is judged below, by whether the reply had ended.
    const broken =
      !(error instanceof ServerError) && (silence.signal.aborted || errorCode(error) !== undefined);
    if (error instanceof ServerError && isUnreadableCall(error)) {
      reply.endInLostCall();
    } else if (!signal.aborted && !broken) {
      throw error;
    }
  }
  if (signal.aborted) {
    reply.stop = undefined;
  } else if (reply.stop === undefined) {
    throw silence.signal.aborted
      ? new ServerError(`${server.timeoutSeconds} s`, { kind: "silent", url })
      : new ServerError("the connection closed", { kind: "dropped", url });
  }
  const { request, origin } = exchange;
  const wire = { origin, ...reader.finish() };
  const message = reply.toMessage(request.messages, expectedPrompt(request, origin));
  // Not every server honours a ban on calls.
  return { ...message, calls: request.toolChoice === "none" ? [] : message.calls, wire };
}

/**
 * The JSON events of a response: server-sent events, or one object from a server that does not stream.
 * The client libraries' readers skip an `error:` line, and the whole body of a response that is no stream.
 */
export async function* readEvents(
  chunks: AsyncIterable<Uint8Array>,
  url: string,
): AsyncGenerator<JsonObject> {
  let data = "";
  let name = "";
  let stray = "";
  let streaming = false;
  for await (const line of readLines(chunks)) {
    const [, field, value = ""] = /^(data|error|event|id|retry|): ?(.*)$/s.exec(line) ?? [];
    streaming ||= field !== undefined;
    if (field === "error") {
      throw refusal(value, { url });
    } else if (field === "event") {
      name = value.trim();
    } else if (field === "data" && value.trim() === "[DONE]") {
      return;
    } else if (field === "data") {
      // Not every server leaves a blank line between events, so one ends as soon as it is whole.
      data += value;
      const event = parseJsonObject(data);
      if (event !== undefined) {
        yield checked(event, name, url);
        if (LAST_EVENTS.includes(textOf(event.type))) {
          return;
        }
        data = "";
      }
    } else if (line === "") {
      rejectLeftover(data, name, url);
      [data, name] = ["", ""];
    } else if (field === undefined) {
      stray += `${line}\n`;
    }
  }
  const whole = parseJsonObject(stray);
  if (whole !== undefined) {
    yield checked(whole, "", url);
  } else if (!streaming && stray.trim() !== "") {
    throw unreadable(stray, url);
  }
}

function checked(event: JsonObject, name: string, url: string): JsonObject {
  if (event.type === "response.failed") {
    // The rest of that event repeats the request.
    throw refusal(JSON.stringify({ error: objectOf(event.response).error }), { url });
  }
  if (event.error || [name, event.type, event.object].includes("error")) {
    throw refusal(JSON.stringify(event), { url });
  }
  return event;
}

function rejectLeftover(data: string, name: string, url: string): void {
  if (data.trim() !== "" && name !== "ping") {
    throw name === "error" ? refusal(data, { url }) : unreadable(data, url);
  }
}

async function* readLines(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  let pending = "";
  for await (const chunk of chunks) {
    const [first = "", ...rest] = decoder.decode(chunk, { stream: true }).split("\n");
    const lines = [pending + first, ...rest];
    pending = lines.pop() ?? "";
    yield* lines.map((line) => (line.endsWith("\r") ? line.slice(0, -1) : line));
  }
  if (pending !== "") {
    yield pending;
  }
}

/** Times how long a server has said nothing: shows the wait, and gives up at the limit. */
class SilenceTimer implements Disposable {
  readonly #controller = new AbortController();
  readonly #deadline: NodeJS.Timeout;
  readonly #ticker: NodeJS.Timeout;
  #since = performance.now();
  #noticed = false;

  constructor(limitSeconds: number, emit: (event: StreamEvent) => void) {
    this.#deadline = setTimeout(() => this.#controller.abort(), limitSeconds * 1000);
    this.#ticker = setInterval(() => {
      const seconds = Math.round((performance.now() - this.#since) / 1000);
      if (!this.#noticed && seconds >= Math.min(NOTICE_AFTER_SECONDS, limitSeconds / 10)) {
        this.#noticed = true;
        emit({
          type: "notice",
          text: `Still waiting for the server, which may stay silent for ${limitSeconds} s.`,
        });
      }
      emit({ type: "progress", activity: `Waiting for the server (${seconds} s)` });
    }, 1000);
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  /** Passes a body through. Any byte, even of a keep-alive, shows that the server is still there. */
  async *watch(body: AsyncIterable<Uint8Array> | null): AsyncGenerator<Uint8Array> {
    for await (const chunk of body ?? []) {
      this.#deadline.refresh();
      yield chunk;
    }
  }

  /** The server has sent part of the reply, so there is no wait to show. */
  reset(): void {
    this.#since = performance.now();
    this.#ticker.refresh();
  }

  [Symbol.dispose](): void {
    clearTimeout(this.#deadline);
    clearInterval(this.#ticker);
    this.#controller.abort();
  }
}
