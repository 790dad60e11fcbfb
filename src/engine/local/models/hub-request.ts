import { Failure, describeError } from "../../../core/failure.ts";

const MOST_REDIRECTS = 10;

/** A failure of the network or the server, which another try may not meet. */
export class PassingFailure extends Failure {}

export function hubUrl(path: string): URL {
  const endpoint = process.env.HF_ENDPOINT || "https://huggingface.co";
  const url = URL.parse(`${endpoint.replace(/\/+$/, "")}/${path}`);
  if (url === null || !isWeb(url)) {
    throw new Failure("HF_ENDPOINT must be an address that starts with https:// or http://.");
  }
  return url;
}

/** How long the server may stay silent. Hugging Face's own tools read the same variable. */
export function patienceMs(): number {
  const seconds = Number(process.env.HF_HUB_DOWNLOAD_TIMEOUT);
  return 1000 * (seconds > 0 ? Math.min(seconds, 86_400) : 30);
}

export interface HubResponse {
  status: number;
  headers: Headers;
  body: AsyncIterable<Uint8Array>;
}

/** Gets `url` and hands the response to `use`. The connection is closed afterwards, however that ends. */
export async function withResponse<Result>(
  url: URL,
  headers: Record<string, string>,
  signal: AbortSignal,
  use: (response: HubResponse) => Promise<Result>,
): Promise<Result> {
  const closer = new AbortController();
  const silence = setTimeout(() => closer.abort(new Error("it stopped answering")), patienceMs());
  const explain = (error: unknown): unknown => {
    if (signal.aborted || error instanceof Failure) {
      return signal.aborted ? signal.reason : error;
    }
    const cause = describeError(closer.signal.reason ?? error).replace(
      /\.? For more information.*|[.?]$/s,
      "",
    );
    return new PassingFailure(`The connection to ${url.host} failed: ${cause}.`);
  };
  async function* body(response: Response): AsyncGenerator<Uint8Array> {
    try {
      for await (const chunk of response.body ?? []) {
        yield chunk;
        silence.refresh();
      }
    } catch (error) {
      throw explain(error);
    }
  }
  try {
    const response = await follow(url, headers, AbortSignal.any([signal, closer.signal])).catch((error) => {
      throw explain(error);
    });
    silence.refresh();
    return await use({ status: response.status, headers: response.headers, body: body(response) });
  } finally {
    clearTimeout(silence);
    closer.abort();
  }
}

/** Follows redirects by hand, so that the token goes to the hub's own origin and nowhere else. */
async function follow(start: URL, headers: Record<string, string>, signal: AbortSignal): Promise<Response> {
  const hub = hubUrl("").origin;
  let url = start;
  let trusted = true;
  for (let redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
    trusted &&= url.origin === hub;
    const sent = { "user-agent": "plank", ...headers, ...(trusted ? authorization() : {}) };
    const response = await fetch(url, { headers: sent, redirect: "manual", signal });
    const location = response.headers.get("location");
    if (location === null || response.status < 300 || response.status > 399) {
      return response;
    }
    await response.body?.cancel();
    const next = URL.parse(location, url.href);
    if (next === null || !isWeb(next)) {
      throw new Failure(`${url.host} redirected to something that is not a web address.`);
    }
    url = next;
  }
  throw new Failure(`${start.host} redirected more than ${MOST_REDIRECTS} times.`);
}

function authorization(): Record<string, string> {
  const token = process.env.HF_TOKEN?.trim();
  if (!token) {
    return {};
  }
  // Checked here because fetch would quote the token in its own error.
  if (!/^[!-~]+$/.test(token)) {
    throw new Failure("HF_TOKEN holds a character that no token has.");
  }
  return { authorization: `Bearer ${token}` };
}

function isWeb(url: URL): boolean {
  return url.protocol === "https:" || url.protocol === "http:";
}
