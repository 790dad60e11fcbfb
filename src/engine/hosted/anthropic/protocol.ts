import { BaseAnthropic } from "@anthropic-ai/sdk/client";
import type { Exchange, Protocol } from "../protocol.ts";
import { ServerError } from "../server-error.ts";
import { type Server, unwrap } from "../server.ts";
import { BlockReader } from "./blocks.ts";
import { signaturesIn } from "./messages.ts";
import { toBody } from "./request.ts";

const ROUTE = "/messages";

export function createProtocol(server: Server): Protocol {
  /** A signature holds only while all that came before it is unchanged, so a compaction voids some. */
  const voided = new Set<string>();
  const encode = (exchange: Exchange) => toBody(exchange, voided);
  let client: BaseAnthropic | undefined;
  const post = (exchange: Exchange, signal: AbortSignal) => {
    client ??= new BaseAnthropic({
      ...server.clientOptions(),
      streamIdleTimeout: null,
      openTelemetry: false,
    });
    // `messages.create` would write its warnings to the terminal, in the middle of ours.
    return client
      .post(ROUTE, { body: encode(exchange), stream: true, signal })
      .asResponse()
      .catch(unwrap);
  };
  return {
    route: ROUTE,
    encode,
    send: (exchange, signal) =>
      post(exchange, signal).catch((error: unknown) => {
        const rejected =
          error instanceof ServerError && /signature|thinking.* cannot be modified/i.test(error.message);
        const signatures = rejected ? signaturesIn(encode(exchange).messages) : [];
        if (signatures.length === 0) {
          throw error;
        }
        for (const signature of signatures) {
          voided.add(signature);
        }
        return post(exchange, signal);
      }),
    read: (reply) => new BlockReader(reply),
  };
}
