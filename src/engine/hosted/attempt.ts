import type { AssistantMessage } from "../../core/conversation.ts";
import type { Generation } from "../../core/engine.ts";
import { errorCode } from "../../core/failure.ts";
import { isUnreadableCall } from "./diagnose.ts";
import { readEvents } from "./events.ts";
import type { Exchange, Protocol } from "./protocol.ts";
import type { Reply } from "./reply.ts";
import { ServerError } from "./server-error.ts";
import type { Server } from "./server.ts";
import { Silence } from "./silence.ts";
import { expectedPrompt } from "./size.ts";

export interface Attempt extends Omit<Generation, "request"> {
  exchange: Exchange;
  reply: Reply;
}

/** Sends one request and reads its reply to the end, or to an abort. */
export async function attempt(server: Server, protocol: Protocol, given: Attempt): Promise<AssistantMessage> {
  const { exchange, reply, signal, emit } = given;
  const url = server.baseUrl + protocol.route;
  const reader = protocol.read(reply);
  using silence = new Silence(server.timeoutSeconds, emit);
  try {
    const response = await protocol.send(exchange, AbortSignal.any([signal, silence.signal]));
    for await (const event of readEvents(silence.watch(response.body), url)) {
      signal.throwIfAborted();
      silence.broken();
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
