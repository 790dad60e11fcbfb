import { setTimeout as sleep } from "node:timers/promises";
import type { StreamEvent } from "../../core/events.ts";
import { ContextOverflow, Failure } from "../../core/failure.ts";
import type { ServerError } from "./server-error.ts";
import type { Server } from "./server.ts";

const OVERFLOW = [
  /context[_ ](length|size|window|limit)[_ ](has been |is |was )?exceeded|exceed_context_size/i,
  /(exceeds?|longer than|greater than|larger than) (the |this )?(model'?s )?(available |maximum |max )*(context|model length)/i,
  /maximum (context|prompt) length|maximum allowed (input )?length|context length (is|of) only/i,
  /(prompt|input) (is )?too long|too large for model|request_too_large|context (the )?overflows/i,
  /input token count.*exceeds the maximum|reduce the length of the messages|>= n_ctx/i,
  /greater than max_model_len|configured context size|range of input length|exceeded model token limit/i,
  /prompt token count.*exceeds the limit|context window exceeds limit|prompt exceeds max length/i,
];

const LIMITS = [
  /\bn_ctx\\?"?(?:: ?| \()(\d+)/,
  /> ?(\d+) maximum/,
  /\d+ \+ \d+ > (\d+)/,
  /(\d+) maximum context length/i,
  // Without "maximum" or "allowed", the length of a prompt or input is that of the one that was sent.
  /(?:context (?:length|size|window)|(?:model|allowed|(?:maximum|allowed) (?:prompt|input)) length|tokens allowed)(?: is| of)?(?: only)? \(?(\d[\d,]*)/i,
  /(?:limit of |token limit: |input length should be \[1, |max_model_len=(?:max_total_tokens=)?)(\d+)/i,
];

/** Many models write far less in one reply than their window holds. */
const REPLY_LIMITS = [
  /at most (\d+) completion tokens/i,
  /> (\d+), which is the maximum allowed number of output tokens/i,
  /range of max_tokens (?:is|should be) \[1, (\d+)/i,
];

/** Sent as a rate limit, but no wait mends them. */
const SPENT = /insufficient_quota|(spend|usage)_limit|credit_balance|request too large/i;
/** Sent as the server's own failure, but caused by the request. A gateway's error page may hold any of these words. */
const BAD_REQUEST =
  /parse|parsing|invalid (json|tool|argument)|unterminated|JSONDecode|jinja|template|not support/i;
const TRANSIENT = /overloaded|rate.?limit|api_error|server_error|try again/i;

const FIRST_DELAY_MS = 500;
const LONGEST_DELAY_MS = 30_000;
/** A longer `Retry-After` is a spent quota, which the user should hear about rather than sit through. */
const LONGEST_ASKED_MS = 120_000;

/** The error as an overflow of the window, if that is what it reports. */
export function asOverflow({ message, details }: ServerError): ContextOverflow | undefined {
  const body = details.body ?? "";
  const rateLimited = details.status === 429 || /tokens per min|rate.?limit/i.test(body);
  if (rateLimited || !(details.status === 413 || OVERFLOW.some((pattern) => pattern.test(body)))) {
    return undefined;
  }
  const limit = numberIn(body, LIMITS);
  return new ContextOverflow(`The conversation does not fit the model's window: ${message}`, limit);
}

/** The longest reply that the model can give, if the error says. */
export function replyLimitIn({ message }: ServerError): number | undefined {
  return numberIn(message, REPLY_LIMITS);
}

function numberIn(text: string, patterns: RegExp[]): number | undefined {
  const digits = patterns.map((pattern) => pattern.exec(text)?.[1]).find(Boolean);
  return Number(digits?.replaceAll(",", "")) || undefined;
}

/** Ollama fails the whole request when the model writes a call that it cannot read. */
export function isUnreadableCall({ message }: ServerError): boolean {
  return /error parsing tool call: raw=/.test(message);
}

/** Whether the prompt may fit after all, if a shorter reply is asked for. */
export function blamesReplyLimit({ message }: ServerError): boolean {
  return /max_(completion_|output_)?tokens|(in|for) the completion|output tokens/i.test(message);
}

function isTransient({ details: { kind, status, shouldRetry, remedy, body = "" } }: ServerError): boolean {
  if (remedy !== undefined) {
    return false;
  }
  if (kind !== "refused") {
    return kind === "dropped" || kind === "unreachable";
  }
  if (SPENT.test(body) || ((status ?? 500) === 500 && BAD_REQUEST.test(body))) {
    return false;
  }
  if (shouldRetry !== undefined) {
    return shouldRetry;
  }
  return status === undefined
    ? TRANSIENT.test(body)
    : [408, 409, 429].includes(status) || (status >= 500 && status !== 501);
}

/** One line that names the cause and, where it is plain, the fix. `unlisted` names the models that there are. */
export function toFailure(error: ServerError, server: Server, unlisted?: string): Failure {
  const models = /model/i.test(error.message) ? unlisted : undefined;
  return new Failure(
    server.withoutKey(`${describe(error)} ${advice(error, server) || (models ?? "")}`.trim()),
  );
}

function describe(error: ServerError): string {
  const text = cause(error);
  return /[.!?]$/.test(text) ? text : `${text}.`;
}

function cause({ message, details: { kind, url, status } }: ServerError): string {
  switch (kind) {
    case "unreachable":
      return `Cannot reach ${url}: ${message}`;
    case "dropped":
      return `The reply from ${url} stopped before its end: ${message}`;
    case "silent":
      return `${url} sent nothing for ${message}`;
    case "unreadable":
      return `${url} sent something that is not an answer from a model server: ${message}`;
    case "refused":
      return `${url} ${status === undefined ? "reported an error" : `answered ${status}`}${message && `: ${message}`}`;
  }
}

function advice(
  { message, details: { kind, status, retryAfterMs, remedy } }: ServerError,
  server: Server,
): string {
  if (remedy !== undefined && !(status === 401 && server.withholdsKey)) {
    return remedy;
  }
  if (retryAfterMs !== undefined && retryAfterMs > 0) {
    return `It asks for a wait of ${Math.ceil(retryAfterMs / 1000)} s.`;
  }
  if (status === 401 || (status === 403 && !server.hasKey)) {
    return server.withholdsKey
      ? `Only the resumed session names this server. To send it ${server.keyVariable}, pass --provider ${server.provider} and --base-url.`
      : `${server.hasKey ? "Check the key in" : "Set"} ${server.keyVariable}${server.hasHeaders ? ", and check provider.headers" : ""}.`;
  }
  if (/does not support tools/.test(message)) {
    return "Choose a model that does, or run with --no-tools.";
  }
  if (kind === "silent") {
    return "Raise provider.timeoutSec if the server is just slow.";
  }
  if (kind === "unreachable") {
    return `Check that the server is running, and ${server.addressOption}.`;
  }
  const misdirected = status !== undefined && (status < 400 || status === 404 || status === 405);
  return kind === "unreadable" || (misdirected && !/model/i.test(message))
    ? `Check ${server.addressOption}.`
    : "";
}

/** The tries that one request has left. */
export class Retries {
  readonly #most: number;
  readonly #emit: (event: StreamEvent) => void;
  #made = 0;

  constructor(most: number, emit: (event: StreamEvent) => void) {
    this.#most = most;
    this.#emit = emit;
  }

  /** Waits and returns true if the request is worth sending again. An abort ends the wait. */
  async waitAfter(error: ServerError, signal: AbortSignal): Promise<boolean> {
    const { retryAfterMs, kind } = error.details;
    if (this.#made >= this.#most || !isTransient(error) || (retryAfterMs ?? 0) > LONGEST_ASKED_MS) {
      return false;
    }
    // The jitter keeps parallel requests from coming back together.
    const backoff = Math.min(LONGEST_DELAY_MS, FIRST_DELAY_MS * 2 ** this.#made) * (1 - Math.random() / 4);
    const delay = retryAfterMs ?? backoff;
    this.#made += 1;
    const wait = `Trying again in ${Math.ceil(delay / 1000)} s`;
    if (this.#made === 1 && kind === "refused") {
      this.#emit({ type: "notice", level: "warning", text: `${describe(error)} ${wait}.` });
    }
    this.#emit({ type: "progress", activity: `${wait} (${this.#made} of ${this.#most})` });
    await sleep(delay, undefined, { signal }).catch(() => {});
    return true;
  }
}
