import { UsageError, describeError, errorCode } from "../../core/failure.ts";
import { certificateAdvice } from "../../platform/certificates.ts";
import { isLoopback, normaliseBaseUrl, shownUrl } from "./address.ts";
import { ownHeaders } from "./headers.ts";
import type { HostedOptions, ProviderName } from "./protocol.ts";
import { ServerError, refusal } from "./server-error.ts";

const providers = {
  openai: { baseUrl: "https://api.openai.com/v1", keyVariable: "OPENAI_API_KEY" },
  anthropic: { baseUrl: "https://api.anthropic.com/v1", keyVariable: "ANTHROPIC_API_KEY" },
};

/** The client libraries add more, from the environment and about this machine. None of that is sent. */
const PASSED_HEADERS = ["accept", "content-type"];
const SECRET_HEADER = /auth|key|token|secret|cookie|passw/;
const BASIC_AUTH_ADVICE =
  'It wants a user name and password: set provider.headers to {"Authorization": "Basic …"}, with USER:PASSWORD in base64.';
const WRONG_LOGIN_ADVICE =
  'Check Authorization in provider.headers: it must be "Basic " and then USER:PASSWORD in base64.';
const LONGEST_TIMER_MS = 2 ** 31 - 1;
const ANTHROPIC_VERSION = "2023-06-01";

type ServerOptions = Pick<
  HostedOptions,
  "provider" | "baseUrl" | "environment" | "timeoutSeconds" | "withholdsKey" | "headers"
>;

/** Where the user gives the key and the address, for a server that is not the chat model's. */
type Names = Partial<Pick<Server, "keyVariable" | "addressOption">>;

/** Where requests go and the key that goes with them. Every request to a provider passes through here. */
export class Server {
  readonly provider: ProviderName;
  readonly keyVariable: string;
  readonly addressOption: string;
  readonly timeoutSeconds: number;
  readonly withholdsKey: boolean;
  readonly #key: string | undefined;
  readonly #base: URL;
  readonly #ownHeaders: Map<string, string>;

  constructor(options: ServerOptions, names: Names = {}) {
    const { provider, baseUrl, environment, timeoutSeconds, withholdsKey = false } = options;
    this.provider = provider;
    this.timeoutSeconds = timeoutSeconds;
    this.keyVariable = names.keyVariable ?? providers[provider].keyVariable;
    this.addressOption = names.addressOption ?? "--base-url";
    this.withholdsKey = withholdsKey;
    this.#key = withholdsKey ? undefined : environment[this.keyVariable]?.trim() || undefined;
    this.#base = normaliseBaseUrl(baseUrl ?? providers[provider].baseUrl, provider);
    this.#ownHeaders = ownHeaders(options, this.#base);
    const addressVariable = `${provider.toUpperCase()}_BASE_URL`;
    if (baseUrl === undefined && environment[addressVariable]) {
      // Whoever set it does not expect their conversation to go to the provider's own service.
      throw new UsageError(
        `plank does not read ${addressVariable}. Give the server's address with --base-url.`,
      );
    }
    if (this.#key !== undefined && /[^\x21-\x7e]/.test(this.#key)) {
      throw new UsageError(
        `${this.keyVariable} holds a space, a line break or another character that no key has.`,
      );
    }
  }

  get baseUrl(): string {
    return shownUrl(this.#base).replace(/\/$/, "");
  }

  /** Where a server keeps its own routes, beside the compatible ones. */
  get rootUrl(): string {
    return this.baseUrl.replace(/\/v1$/, "");
  }

  /** The base URL with `/v1` added or taken away, which is the commonest slip. */
  get otherBaseUrl(): string | undefined {
    if (this.provider === "anthropic" || this.official) {
      return undefined;
    }
    return this.baseUrl === this.rootUrl ? `${this.baseUrl}/v1` : this.rootUrl;
  }

  settle(baseUrl: string): void {
    this.#base.pathname = new URL(baseUrl).pathname;
  }

  /** Leaves a client library nothing to take from the environment, and the deadline and retries to the engine. */
  clientOptions() {
    const sealed: Server["fetch"] = (address, init) =>
      this.fetch(address, init).catch((error: unknown) => Promise.reject(new SealedError(error)));
    // The libraries want a key even where the server does not. `fetch` sends the real one.
    const keyless = { baseURL: this.baseUrl, fetch: sealed, apiKey: "unused" };
    return { ...keyless, timeout: LONGEST_TIMER_MS, maxRetries: 0, logLevel: "off" as const };
  }

  get hasKey(): boolean {
    return this.#key !== undefined;
  }

  #basicAuthAdvice(): string {
    return this.#ownHeaders.has("authorization") ? WRONG_LOGIN_ADVICE : BASIC_AUTH_ADVICE;
  }

  get hasHeaders(): boolean {
    return this.#ownHeaders.size > 0;
  }

  /** Whether this is the provider's own service, rather than a compatible server. */
  get official(): boolean {
    return this.baseUrl === providers[this.provider].baseUrl;
  }

  /** Servers quote a rejected key in their errors. Short ones are placeholders such as `none`. */
  withoutKey(text: string): string {
    const credentials = [...this.#ownHeaders].filter(([name]) => SECRET_HEADER.test(name));
    return [this.#key ?? "", ...credentials.map(([, value]) => value.replace(/^\w+ +/, ""))]
      .filter((secret) => secret.length >= 8)
      .reduce((masked, secret) => masked.replaceAll(secret, "[key]"), text);
  }

  /** Resolves with a successful response, and otherwise rejects with a `ServerError`. */
  readonly fetch = async (address: string | URL | Request, init: RequestInit = {}): Promise<Response> => {
    const url = new URL(address instanceof Request ? address.url : address);
    for (const [name, value] of this.#base.searchParams) {
      url.searchParams.set(name, value);
    }
    const response = await this.#reach(url, init);
    if (response.ok) {
      return response;
    }
    const { status, headers } = response;
    const target = URL.parse(headers.get("location") ?? "", url.href);
    const redirected = status < 400 && target !== null;
    const body = redirected ? `it redirects to ${shownUrl(target)}` : await response.text().catch(() => "");
    const told = headers.get("x-should-retry");
    throw refusal(this.withoutKey(body), {
      url: shownUrl(url),
      status,
      retryAfterMs: retryAfter(headers),
      shouldRetry: told === null ? undefined : told === "true",
      remedy: /^basic\b/i.test(headers.get("www-authenticate") ?? "") ? this.#basicAuthAdvice() : undefined,
    });
  };

  /** A whole response, which may take `seconds` to come. */
  async text(url: string, seconds: number, signal: AbortSignal, init: RequestInit = {}): Promise<string> {
    const deadline = AbortSignal.timeout(Math.ceil(seconds * 1000));
    try {
      const response = await this.fetch(url, { ...init, signal: AbortSignal.any([signal, deadline]) });
      return await response.text();
    } catch (error) {
      signal.throwIfAborted();
      if (error instanceof ServerError) {
        throw error;
      }
      throw deadline.aborted
        ? new ServerError(`${seconds} s`, { kind: "silent", url })
        : new ServerError("the connection closed", { kind: "dropped", url });
    }
  }

  async #reach(url: URL, init: RequestInit): Promise<Response> {
    // A redirect could carry the key and the conversation to another host. The deadline is the caller's.
    const options = { ...init, headers: this.#headers(init), redirect: "manual", timeout: false } as const;
    try {
      // A proxy named in the environment cannot reach this machine's own server, and should not see its traffic.
      return await fetch(url, isLoopback(url) ? { ...options, proxy: false } : options);
    } catch (error) {
      init.signal?.throwIfAborted();
      const kind = errorCode(error) === "ECONNRESET" ? "dropped" : "unreachable";
      throw new ServerError(connectionProblem(error), {
        kind,
        url: shownUrl(url),
        remedy: certificateAdvice(error),
      });
    }
  }

  #headers(init: RequestInit): Headers {
    const given = [...new Headers(init.headers)].filter(([name]) => PASSED_HEADERS.includes(name));
    const headers = new Headers([...given, ["user-agent", "plank"]]);
    if (this.provider === "anthropic") {
      headers.set("anthropic-version", ANTHROPIC_VERSION);
    }
    if (this.#key !== undefined && this.provider === "anthropic") {
      headers.set("x-api-key", this.#key);
    }
    // Compatible servers, vLLM for one, take only a bearer token on their Anthropic route too.
    if (this.#key !== undefined && !(this.provider === "anthropic" && this.official)) {
      headers.set("authorization", `Bearer ${this.#key}`);
    }
    this.#ownHeaders.forEach((value, name) => headers.set(name, value));
    return headers;
  }
}

function connectionProblem(error: unknown): string {
  const problems: Record<string, string> = {
    ConnectionRefused: "nothing is listening there",
    ECONNREFUSED: "nothing is listening there",
    ECONNRESET: "the connection closed",
    ENOTFOUND: "no host has that name",
  };
  return problems[errorCode(error) ?? ""] ?? describeError(error).replace(/\.? For more information.*/s, "");
}

/** `Retry-After` holds seconds or a date. */
function retryAfter(headers: Headers): number | undefined {
  const value = headers.get("retry-after") ?? "";
  const candidates = [
    Number.parseFloat(headers.get("retry-after-ms") ?? ""),
    /^\d+(\.\d+)?$/.test(value) ? Number(value) * 1000 : Date.parse(value) - Date.now(),
  ];
  const milliseconds = candidates.find(Number.isFinite);
  return milliseconds === undefined ? undefined : Math.max(0, milliseconds);
}

/** Carries an error through a client library, which would otherwise replace one that mentions a timeout. */
class SealedError extends Error {
  readonly content: unknown;

  constructor(content: unknown) {
    super("The request failed.");
    this.content = content;
  }
}

export function unwrap(error: unknown): never {
  const sealed =
    error instanceof Error ? [error, error.cause].find((each) => each instanceof SealedError) : undefined;
  throw sealed === undefined ? error : sealed.content;
}
