import { type Embedder, unitVector } from "../../core/embedder.ts";
import type { StreamEvent } from "../../core/events.ts";
import { Failure, UsageError, describeError, orUndefined } from "../../core/failure.ts";
import { parseJsonObject } from "../../core/json.ts";
import { normaliseBaseUrl, shownUrl } from "./address.ts";
import { Retries, asOverflow, toFailure } from "./diagnose.ts";
import { countOf, objectsOf } from "./fields.ts";
import type { HostedOptions } from "./protocol.ts";
import { ServerError, unreadable } from "./server-error.ts";
import { Server } from "./server.ts";

interface HostedEmbedderOptions extends EmbeddingServerOptions {
  model: string | undefined;
  retries: number;
  emit: (event: StreamEvent) => void;
}

/** Hugging Face's server takes no more in one request. */
const MOST_TEXTS = 32;
/** About 2,048 tokens of code, as for a local model. */
const MOST_CHARACTERS = 8000;
/** Every model's window holds this many, so a server that still refuses has another reason. */
const LEAST_CHARACTERS = 128;
const TOO_LONG =
  /too large to process|must have less than \d+ tokens|maximum input length|max_tokens_per_request/i;

interface EmbeddingServerOptions extends Pick<HostedOptions, "headers"> {
  url: string;
  /** The OpenAI-compatible server that the chat model is on, if it is on one. */
  chatUrl: string | undefined;
  timeoutSeconds: number;
  environment: Record<string, string | undefined>;
}

const OWN_KEY = "EMBEDDING_API_KEY";
const OPENAI = "https://api.openai.com";

/** A server with OpenAI's `/embeddings` route. */
export class HostedEmbedder implements Embedder {
  readonly name: string;
  readonly identity: string;
  readonly #options: HostedEmbedderOptions;

  constructor(options: HostedEmbedderOptions) {
    this.#options = options;
    this.name = `${options.model ?? "a model"} at ${embeddingBaseUrl(options.url) ?? "index.embeddingUrl"}`;
    this.identity = this.name;
  }

  async embed(texts: string[], _purpose: unknown, signal: AbortSignal): Promise<Float32Array[]> {
    signal.throwIfAborted();
    const server = embeddingServer(this.#options);
    const vectors: Float32Array[] = [];
    try {
      for (let start = 0; start < texts.length; start += MOST_TEXTS) {
        const group = texts.slice(start, start + MOST_TEXTS).map((text) => text.slice(0, MOST_CHARACTERS));
        vectors.push(...(await this.#fitted(server, group, signal)));
      }
    } catch (error) {
      signal.throwIfAborted();
      throw error instanceof ServerError ? toFailure(error, server) : error;
    }
    return vectors;
  }

  async close(): Promise<void> {}

  /** Most servers refuse a long text rather than cut it, and do not say which one it was. */
  async #fitted(server: Server, texts: string[], signal: AbortSignal): Promise<Float32Array[]> {
    try {
      return await this.#retried(server, texts, signal);
    } catch (error) {
      const [first = ""] = texts;
      if (!isTooLong(error) || (texts.length === 1 && first.length <= LEAST_CHARACTERS)) {
        throw error;
      }
      if (texts.length === 1) {
        return this.#fitted(server, [first.slice(0, Math.floor(first.length * 0.7))], signal);
      }
      const half = Math.ceil(texts.length / 2);
      const front = await this.#fitted(server, texts.slice(0, half), signal);
      return [...front, ...(await this.#fitted(server, texts.slice(half), signal))];
    }
  }

  async #retried(server: Server, texts: string[], signal: AbortSignal): Promise<Float32Array[]> {
    const { model, emit } = this.#options;
    if (model === undefined) {
      throw new Failure(
        "index.embeddingUrl needs index.embeddingServerModel, the server's name for its model.",
      );
    }
    const retries = new Retries(this.#options.retries, emit);
    for (;;) {
      try {
        return await requestVectors(server, model, texts, signal);
      } catch (error) {
        if (
          !(error instanceof ServerError) ||
          isTooLong(error) ||
          !(await retries.waitAfter(error, signal))
        ) {
          throw error;
        }
      }
    }
  }
}

function isTooLong(error: unknown): boolean {
  return (
    error instanceof ServerError &&
    (TOO_LONG.test(error.details.body ?? "") || asOverflow(error) !== undefined)
  );
}

/** Sends one request, and gives a vector of length 1 for each text. */
async function requestVectors(
  server: Server,
  model: string,
  texts: string[],
  signal: AbortSignal,
): Promise<Float32Array[]> {
  const url = `${server.baseUrl}/embeddings`;
  // Servers refuse an empty text, and their JSON parsers half of a surrogate pair.
  const input = texts.map((text) => text.toWellFormed() || " ");
  const headers = { "content-type": "application/json" };
  const init = { method: "POST", headers, body: JSON.stringify({ model, input }) };
  const answer = await server.text(url, server.timeoutSeconds, signal, init);
  const items = objectsOf(parseJsonObject(answer)?.data);
  if (items.length === 0) {
    throw unreadable(server.withoutKey(answer), url);
  }
  const byIndex = new Map(
    items.map((item, place) => [countOf(item.index) ?? place, readVector(item.embedding)]),
  );
  const vectors = texts.flatMap((_, index) => byIndex.get(index) ?? []);
  const even = vectors.every((vector) => vector.length === vectors[0]?.length);
  if (items.length !== texts.length || vectors.length !== texts.length || !even) {
    throw new ServerError("it does not hold one vector for each text", { kind: "unreadable", url });
  }
  return vectors;
}

function readVector(value: unknown): Float32Array | undefined {
  const numeric = Array.isArray(value) && value.every((part) => typeof part === "number");
  return numeric ? unitVector(Float32Array.from(value)) : undefined;
}

export function embeddingServer(options: EmbeddingServerOptions): Server {
  const { url, chatUrl, environment, timeoutSeconds } = options;
  const base = parse(url);
  // The chat model's key goes only where it was meant for: to that model's server, or else to OpenAI.
  const sharesKey = !environment[OWN_KEY]?.trim() && base.origin === originOf(chatUrl ?? OPENAI);
  const headers = base.origin === originOf(chatUrl ?? OPENAI) ? options.headers : undefined;
  return new Server(
    { provider: "openai", baseUrl: base.href, environment, timeoutSeconds, headers },
    { keyVariable: sharesKey ? undefined : OWN_KEY, addressOption: "index.embeddingUrl" },
  );
}

/** The address as it may be shown and stored, if it is one. */
function embeddingBaseUrl(typed: string): string | undefined {
  return orUndefined(() => shownUrl(parse(typed)));
}

function originOf(typed: string): string | undefined {
  return URL.parse(embeddingBaseUrl(typed) ?? "")?.origin;
}

function parse(typed: string): URL {
  try {
    return normaliseBaseUrl(typed.trim().replace(/\/embeddings\/*(?=$|\?)/, ""), "openai");
  } catch (error) {
    throw new UsageError(`index.embeddingUrl: ${describeError(error)}`);
  }
}
