import { lookup } from "node:dns/promises";
import { Failure } from "../../core/failure.ts";
import type { ToolContext } from "../../core/tool.ts";
import { readBody } from "./body.ts";
import type { Deadline } from "./deadline.ts";
import type { WebLimits } from "./parts.ts";
import { type WebRequest, send } from "./request.ts";
import { findRoutes } from "./route.ts";
import { parseWebUrl } from "./url.ts";

const MOST_REDIRECTS = 10;
const REDIRECTS = [301, 302, 303, 307, 308];

export interface Download {
  /** Where the redirects ended. */
  url: URL;
  status: number;
  contentType: string;
  bytes: Uint8Array;
}

/** Fetches a URL whose host the gate has passed. Each redirect goes to the gate and the address check in its turn. */
export async function download(
  first: WebRequest,
  limits: WebLimits,
  deadline: Deadline,
  context: ToolContext,
): Promise<Download> {
  const network = { resolve, environment: process.env, allowHosts: limits.allowHosts };
  let request = first;
  for (let hops = 0; hops <= MOST_REDIRECTS; hops++) {
    const { url } = request;
    // Aborting closes the connection, whatever is left unread.
    const hop = new AbortController();
    try {
      const routes = await findRoutes(url, network);
      const response = await send(request, routes, AbortSignal.any([deadline.signal, hop.signal]));
      const { status, headers } = response;
      const location = headers.get("location");
      if (location === null || !REDIRECTS.includes(status)) {
        const bytes = await readBody(response, url, limits.mostBytes);
        return { url, status, contentType: headers.get("content-type") ?? "", bytes };
      }
      request = redirected(request, status, location);
    } finally {
      hop.abort();
    }
    await deadline.paused(() => passGate(request.url, context));
  }
  throw new Failure(`${first.url.host} redirected more than ${MOST_REDIRECTS} times. Try another source.`);
}

/** IPv4 first, because a broken IPv6 route tends to hang where a missing one fails. */
async function resolve(name: string): Promise<string[]> {
  const found = await lookup(name, { all: true });
  return found.toSorted((left, right) => left.family - right.family).map(({ address }) => address);
}

function redirected(from: WebRequest, status: number, location: string): WebRequest {
  // A header's bytes arrive as Latin-1, while servers mean UTF-8.
  const escaped = location.replaceAll(/[\x80-\xff]/g, (byte) => `%${byte.charCodeAt(0).toString(16)}`);
  const url = parseWebUrl(escaped, from.url);
  if (url instanceof Failure) {
    throw new Failure(`${from.url.host} redirected, but ${url.message}`);
  }
  return {
    url,
    headers: url.origin === from.url.origin ? from.headers : undefined,
    form: status >= 307 ? from.form : undefined,
  };
}

async function passGate(url: URL, { reach }: ToolContext): Promise<void> {
  const refusal = (reason: string) => new Failure(`the page redirects to ${url.host}, but ${reason}`);
  if (reach === undefined) {
    throw refusal("this call cannot follow redirects.");
  }
  await reach(url.hostname).catch((error: unknown) => {
    throw error instanceof Failure ? refusal(error.message) : error;
  });
}
