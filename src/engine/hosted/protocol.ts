import type { GenerationRequest } from "../../core/engine.ts";
import type { StreamEvent } from "../../core/events.ts";
import type { JsonObject } from "../../core/json.ts";
import type { ServedModel } from "./discovery.ts";
import type { Quirk } from "./quirks.ts";
import type { Reply } from "./reply.ts";

export type ProviderName = "openai" | "anthropic";

export interface HostedOptions {
  provider: ProviderName;
  baseUrl: string | undefined;
  model: string | undefined;
  /** The user's word for the window, which beats the server's. */
  contextWindow: number | undefined;
  retries: number;
  timeoutSeconds: number;
  environment: Record<string, string | undefined>;
  /** Set for an address that only a session's log has named. */
  withholdsKey?: boolean;
  /** `provider.headers`, and the address that they were set for, if any. */
  headers?: { values: Record<string, string> | undefined; address: string | undefined };
  /** For what happens while the engine opens. */
  emit: (event: StreamEvent) => void;
}

/** One request, with all that is known about the server that it goes to. */
export interface Exchange {
  request: GenerationRequest;
  model: ServedModel;
  /** Marks the replies whose `wire` this model can take back. */
  origin: string;
  quirks: ReadonlySet<Quirk>;
  /** The tokens that the window has left for the reply. */
  room: number;
}

/** A provider's wire format. */
export interface Protocol {
  /** What follows the base URL. */
  route(exchange: Exchange): string;
  /** The body that `send` would post. */
  encode(exchange: Exchange): object;
  /** Resolves once a successful response has begun, and otherwise rejects with a `ServerError`. */
  send(exchange: Exchange, signal: AbortSignal): Promise<Response>;
  read(reply: Reply, exchange: Exchange): ReplyReader;
}

export interface ReplyReader {
  /** Takes one streamed event, or a whole reply from a server that does not stream. */
  take(event: JsonObject): void;
  /** Ends the reply, and returns what is needed to send it back in the form that it came in. */
  finish(): JsonObject;
}
