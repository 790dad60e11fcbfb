import { OpenAI } from "openai/client";
import type { Exchange, Protocol } from "../protocol.ts";
import { type Server, unwrap } from "../server.ts";
import { ChunkReader } from "./chunks.ts";
import { toBody } from "./request.ts";

export function createProtocol(server: Server): Protocol {
  const encode = (exchange: Exchange) => toBody(exchange, server.official);
  let client: OpenAI | undefined;
  return {
    route: "/chat/completions",
    encode,
    send(exchange, signal) {
      client ??= new OpenAI(server.clientOptions());
      return client.chat.completions.create(encode(exchange), { signal }).asResponse().catch(unwrap);
    },
    read: (reply) => new ChunkReader(reply),
  };
}
