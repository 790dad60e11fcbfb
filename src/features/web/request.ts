import { isIP } from "node:net";
import { Failure, describeError, errorCode } from "../../core/failure.ts";
import type { Route } from "./route.ts";
import { bareHost } from "./url.ts";

export interface WebRequest {
  url: URL;
  /** Sent only to the origin that was asked for, since one may hold a key. */
  headers?: Record<string, string>;
  /** Makes it a POST. */
  form?: URLSearchParams;
}

const HEADERS = {
  "user-agent": "Mozilla/5.0 (compatible; plank)",
  accept: "text/markdown, text/html;q=0.9, */*;q=0.8",
  "accept-encoding": "gzip, br",
};

/** Sends one request, by the first route that connects. It follows no redirect and leaves the body compressed. */
export async function send(request: WebRequest, routes: Route[], signal: AbortSignal): Promise<Response> {
  let cause = "";
  for (const route of routes) {
    signal.throwIfAborted();
    try {
      return await sendBy(route, request, signal);
    } catch (error) {
      // The code, since a message can quote a header or the proxy's password.
      cause = `${route.proxy ? " through the proxy" : ""} (${errorCode(error) ?? describeError(error)})`;
    }
  }
  throw new Failure(`cannot connect to ${request.url.host}${cause}. Check the URL, or try another source.`);
}

function sendBy({ address, proxy }: Route, { url, headers, form }: WebRequest, signal: AbortSignal) {
  const host = address === undefined ? url.hostname : isIP(address) === 6 ? `[${address}]` : address;
  const port = url.port && `:${url.port}`;
  return fetch(`${url.protocol}//${host}${port}${url.pathname}${url.search}`, {
    ...(form && { method: "POST", body: form }),
    headers: { ...HEADERS, ...headers, host: url.host },
    tls: isIP(bareHost(url)) === 0 ? { serverName: bareHost(url) } : undefined,
    proxy: proxy && { url: proxy, respectNoProxy: false },
    redirect: "manual",
    decompress: false,
    signal,
  });
}
