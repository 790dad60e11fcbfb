import type { Configured } from "../../config/configured.ts";
import { Failure } from "../../core/failure.ts";
import type { ToolContext } from "../../core/tool.ts";
import { convert } from "./convert/convert.ts";
import { type WebRequest, download, untrustedHeading, withDeadline } from "./download.ts";
import { portOf } from "./url.ts";

export interface SearchService {
  name: "DuckDuckGo" | "SearXNG" | "Brave";
  url: string;
  key?: string;
}

export function search(
  { settings }: Configured,
  service: SearchService,
  query: string,
  context: ToolContext,
): Promise<string> {
  const request = requestFor(service, query);
  // The user chose this server, and a SearXNG is often on their own machine.
  const allowHosts = [...settings["web.allowHosts"], `${request.url.hostname}:${portOf(request.url)}`];
  const limits = { allowHosts, mostBytes: settings["web.maxBytes"] };
  return withDeadline(service.name, settings["web.timeoutSec"], context.signal, async (deadline) => {
    const { status, bytes, contentType, url } = await download(request, limits, deadline, context);
    if (status !== 200) {
      throw new Failure(
        `${service.name} answered HTTP ${status}: ${explain(service, status)}. Do not retry now; tell the user.`,
      );
    }
    const results = await convert({ bytes, contentType, url: url.href, service: service.name }, deadline);
    return results === "" ? "No results. Try other words." : untrustedHeading(service.name) + results;
  });
}

function requestFor({ name, url: address, key = "" }: SearchService, query: string): WebRequest {
  const url = new URL(address);
  if (name === "DuckDuckGo") {
    return { url, headers: { accept: "text/html" }, form: new URLSearchParams({ q: query }) };
  }
  url.searchParams.set("q", query);
  const headers = { accept: "application/json" };
  if (name === "SearXNG") {
    url.pathname = url.pathname.replace(/(\/search)?\/?$/, "/search");
    url.searchParams.set("format", "json");
    return { url, headers: { ...headers, ...basicLogin(url) } };
  }
  // Left to `fetch`, the error would quote the key.
  if (!/^[!-~]+$/.test(key)) {
    throw new Failure("BRAVE_API_KEY holds a space or a character that no key has. Tell the user.");
  }
  return { url, headers: { ...headers, "x-subscription-token": key } };
}

function basicLogin({ username, password }: URL): Record<string, string> {
  const login = Buffer.from(decodeURIComponent(`${username}:${password}`)).toString("base64");
  return username === "" ? {} : { authorization: `Basic ${login}` };
}

/** The body is never quoted, since a server may repeat the key in it. */
function explain({ name }: SearchService, status: number): string {
  if (name === "SearXNG" && status === 403) {
    return "the server blocked the search, or lacks json under search.formats in its settings";
  }
  if (name === "Brave" && [401, 403, 422].includes(status)) {
    return "it refused the key in BRAVE_API_KEY, or the query";
  }
  // DuckDuckGo sends its challenge page with 202.
  return [202, 403, 418, 429].includes(status)
    ? "it blocked the search or limits the rate"
    : "the search failed";
}
