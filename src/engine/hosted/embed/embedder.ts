import type { Embedder } from "../../../core/embedder.ts";
import type { StreamEvent } from "../../../core/events.ts";
import { Failure } from "../../../core/failure.ts";
import { asOverflow, toFailure } from "../diagnose.ts";
import { Retries } from "../retry.ts";
import { ServerError } from "../server-error.ts";
import type { Server } from "../server.ts";
import { requestVectors } from "./request.ts";
import { type EmbeddingServerOptions, embeddingBaseUrl, embeddingServer } from "./server.ts";

export interface HostedEmbedderOptions extends EmbeddingServerOptions {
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
