import { OpenAI } from "openai/client";
import type { Protocol } from "../protocol.ts";
import { type Server, unwrap } from "../server.ts";
import { ChunkReader } from "./chunks.ts";
import { toBody } from "./request.ts";

/** The longest delay that a timer takes. The deadline and the retries are the engine's own. */
const NEVER_MS = 2 ** 31 - 1;

export function openaiProtocol(server: Server): Protocol {
  const client = new OpenAI({
    baseURL: server.baseUrl,
    fetch: server.fetch,
    // The client wants a key even where the server does not. `server.fetch` sends the real one.
    apiKey: "unused",
    timeout: NEVER_MS,
    maxRetries: 0,
    logLevel: "off",
  });
  return {
    send: (exchange, signal) =>
      client.chat.completions
        .create(toBody(exchange, server.official), { signal })
        .asResponse()
        .catch(unwrap),
    read: (reply) => new ChunkReader(reply),
  };
}
