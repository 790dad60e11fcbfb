import { ContextOverflow, Failure } from "../../core/failure.ts";
import type { Server } from "./server.ts";
import type { ServerError } from "./server-error.ts";

const OVERFLOW = [
  /context[_ ](length|size|window|limit)[_ ](has been |is |was )?exceeded|exceed_context_size/i,
  /(exceeds?|longer than|greater than|larger than) (the |this )?(model'?s )?(available |maximum |max )*(context|model length)/i,
  /maximum (context|prompt) length|maximum allowed (input )?length|context length (is|of) only/i,
  /(prompt|input) (is )?too long|too large for model|request_too_large|context (the )?overflows/i,
  /input token count.*exceeds the maximum|reduce the length of the messages|>= n_ctx/i,
];

const LIMITS = [
  /\bn_ctx\\?"?(?:: ?| \()(\d+)/,
  /> ?(\d+) maximum/,
  /\d+ \+ \d+ > (\d+)/,
  /(\d+) maximum context length/i,
  /(?:context (?:length|size|window)|(?:model|prompt|allowed|input) length|tokens allowed)(?: is| of)?(?: only)? \(?(\d[\d,]*)/i,
  /limit of (\d+) tokens/i,
];

/** Failures that come from what was sent, and so would only come again. */
const PERMANENT =
  /insufficient_quota|spend_limit|request too large|parse|parsing|invalid (json|tool|argument)|unterminated|JSONDecode|jinja|template|not support|--jinja/i;
const TRANSIENT = /overloaded|rate.?limit|api_error|server_error|try again/i;

/** The error as an overflow of the window, if that is what it reports. */
export function asOverflow({ message, details }: ServerError): ContextOverflow | undefined {
  const body = details.body ?? "";
  const rateLimited = details.status === 429 || /tokens per min|rate.?limit/i.test(body);
  if (rateLimited || !(details.status === 413 || OVERFLOW.some((pattern) => pattern.test(body)))) {
    return undefined;
  }
  const digits = LIMITS.map((pattern) => pattern.exec(body)?.[1]).find(Boolean);
  const limit = Number(digits?.replaceAll(",", "")) || undefined;
  return new ContextOverflow(`The conversation does not fit the model's window: ${message}`, limit);
}

/** Whether the prompt may fit after all, if a shorter reply is asked for. */
export function blamesReplyLimit({ message }: ServerError): boolean {
  return /max_(completion_)?tokens|(in|for) the completion|output tokens/i.test(message);
}

export function isTransient({ details: { kind, status, body = "" } }: ServerError): boolean {
  if (kind !== "refused") {
    return kind === "dropped" || kind === "unreachable";
  }
  if (PERMANENT.test(body)) {
    return false;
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

export function describe(error: ServerError): string {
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

function advice({ message, details: { kind, status, retryAfterMs } }: ServerError, server: Server): string {
  if (retryAfterMs !== undefined && retryAfterMs > 0) {
    return `It asks for a wait of ${Math.ceil(retryAfterMs / 1000)} s.`;
  }
  if (status === 401 || (status === 403 && !server.hasKey)) {
    return `${server.hasKey ? "Check the key in" : "Set"} ${server.keyVariable}.`;
  }
  if (kind === "silent") {
    return "Raise provider.timeoutSec if the server is just slow.";
  }
  if (kind === "unreachable") {
    return "Check that the server is running, and --base-url.";
  }
  const misdirected = status !== undefined && (status < 400 || status === 404 || status === 405);
  return kind === "unreadable" || (misdirected && !/model/i.test(message)) ? "Check --base-url." : "";
}
