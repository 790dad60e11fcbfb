import { UsageError } from "../../core/failure.ts";
import type { ProviderName } from "./protocol.ts";

const ROUTES = /\/(chat\/completions|completions|responses|messages|models)$/;
const PRIVATE_HOST = /^([^.]+|.*\.(local|localhost|lan|internal)|[\d.]+|\[.*\])$/;

const LOOPBACK = /^(localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1\])$/;

/** Turns an address as people type it into the URL that routes such as `/models` are joined to. */
export function normaliseBaseUrl(typed: string, provider: ProviderName): URL {
  const text = typed.trim();
  const hasScheme = /^[a-z][a-z\d+.-]*:\/\//i.test(text);
  const url = URL.parse(hasScheme ? text : `http://${text}`);
  if (url === null || !["http:", "https:"].includes(url.protocol)) {
    throw new UsageError("The base URL is not an http or https address, such as http://localhost:8080/v1.");
  }
  if (url.username !== "" || url.password !== "") {
    throw new UsageError(
      "The base URL holds a user name or password. Give a key in the environment, or an Authorization header in provider.headers.",
    );
  }
  if (!hasScheme && url.port === "" && !PRIVATE_HOST.test(url.hostname)) {
    url.protocol = "https:";
  }
  const path = url.pathname.replace(/\/+$/, "").replace(ROUTES, "");
  // Anthropic's base URLs leave the version out, whatever their path. OpenAI's include theirs, whichever it is.
  url.pathname = path === "" || (provider === "anthropic" && !path.endsWith("/v1")) ? `${path}/v1` : path;
  url.hash = "";
  return url;
}

export function isLoopback(url: URL): boolean {
  return LOOPBACK.test(url.hostname);
}

/** The URL without its query, which may hold a key. */
export function shownUrl(url: URL): string {
  return url.origin + url.pathname;
}
