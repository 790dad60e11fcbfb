import { UsageError, describeError } from "../../../core/failure.ts";
import { normaliseBaseUrl, shownUrl } from "../address.ts";
import { Server } from "../server.ts";

export interface EmbeddingServerOptions {
  url: string;
  /** The OpenAI-compatible server that the chat model is on, if it is on one. */
  chatUrl: string | undefined;
  timeoutSeconds: number;
  environment: Record<string, string | undefined>;
}

const OWN_KEY = "EMBEDDING_API_KEY";
const OPENAI = "https://api.openai.com";

export function embeddingServer(options: EmbeddingServerOptions): Server {
  const { url, chatUrl, environment, timeoutSeconds } = options;
  const base = parse(url);
  // The chat model's key goes only where it was meant for: to that model's server, or else to OpenAI.
  const sharesKey = !environment[OWN_KEY]?.trim() && base.origin === originOf(chatUrl ?? OPENAI);
  return new Server(
    { provider: "openai", baseUrl: base.href, environment, timeoutSeconds },
    { keyVariable: sharesKey ? undefined : OWN_KEY, addressOption: "index.embeddingUrl" },
  );
}

/** The address as it may be shown and stored, if it is one. */
export function embeddingBaseUrl(typed: string): string | undefined {
  try {
    return shownUrl(parse(typed));
  } catch {
    return undefined;
  }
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
