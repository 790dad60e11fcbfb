import { type JsonObject, isJsonObject, parseJson, parseJsonObject } from "../../core/json.ts";
import { flatLine } from "../../core/text.ts";
import { countOf, objectOf, objectsOf, textOf } from "./fields.ts";

const LONGEST_MESSAGE = 500;
/** Some errors quote the whole request, whose words must not be taken for the server's. */
const LONGEST_BODY = 2000;

interface ErrorDetails {
  /** `refused` covers an error status and an error inside a stream. */
  kind: "unreachable" | "refused" | "dropped" | "silent" | "unreadable";
  url: string;
  status?: number;
  /** What the server sent, for finding codes and limits. */
  body?: string;
  retryAfterMs?: number;
  /** The server's own word, from `x-should-retry`. */
  shouldRetry?: boolean;
  /** What to do, where the failure itself shows it. No retry mends such a failure. */
  remedy?: string;
}

/** Something went wrong at or on the way to the server. The message is the server's own where it gave one. */
export class ServerError extends Error {
  readonly details: ErrorDetails;

  constructor(message: string, details: ErrorDetails) {
    super(message);
    this.details = details;
  }
}

/** An error from a response's body or from an event of a stream. */
export function refusal(body: string, details: Omit<ErrorDetails, "kind" | "body">): ServerError {
  const parsed = parseJsonObject(body.replace(/^\s*\[(.*)\]\s*$/s, "$1"));
  const code = countOf(objectOf(parsed?.error).code ?? parsed?.code);
  const status = details.status ?? (code !== undefined && code >= 400 && code < 600 ? code : undefined);
  const message = messageIn(parsed) || (/<title>([^<]*)/i.exec(body)?.[1] ?? body);
  return new ServerError(shorten(flatLine(message), LONGEST_MESSAGE), {
    ...details,
    kind: "refused",
    status,
    body: shorten(body, LONGEST_BODY),
  });
}

/** For an answer in a form that no model server gives. */
export function unreadable(text: string, url: string): ServerError {
  return new ServerError(refusal(text, { url }).message, { kind: "unreadable", url });
}

function messageIn(value: unknown): string {
  if (Array.isArray(value)) {
    return objectsOf(value).map(messageIn).join("; ");
  }
  if (!isJsonObject(value)) {
    return textOf(value);
  }
  const own = [value.error, value.message, value.detail, value.msg].map(messageIn).find(Boolean);
  return [own, upstreamMessage(objectOf(value.metadata))].filter(Boolean).join(": ");
}

/** OpenRouter says only "Provider returned error", and keeps that provider's answer beside it, as text or JSON. */
function upstreamMessage({ raw, provider_name: provider }: JsonObject): string {
  const message = messageIn(parseJson(textOf(raw))) || messageIn(raw);
  return message !== "" && textOf(provider) !== "" ? `${textOf(provider)}: ${message}` : message;
}

/** A template's error quotes its source first and gives the reason last, so both ends are kept. */
function shorten(line: string, longest: number): string {
  const half = longest / 2;
  return line.length > longest ? `${line.slice(0, half)} … ${line.slice(-half)}`.toWellFormed() : line;
}
