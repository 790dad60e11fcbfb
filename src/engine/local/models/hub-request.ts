import { setTimeout as sleep } from "node:timers/promises";
import { Failure, describeError } from "../../../core/failure.ts";

const MOST_REDIRECTS = 10;

/** A failure of the network or the server, which another try may not meet. */
export class PassingFailure extends Failure {
  /** How long the server said to wait. */
  readonly waitSeconds: number | undefined;

  constructor(message: string, waitSeconds?: number) {
    super(message);
    this.waitSeconds = waitSeconds;
  }
}

export interface Retrying {
  /** Tries in a row that get no further than an earlier one. */
  mostTries: number;
  signal: AbortSignal;
  /** Told of a wait that the server asked for, since it can be long. */
  onWait: (activity: string) => void;
  /** How far the work has got, if it keeps what it gets. */
  progress?: () => number;
}

/** The first five pauses double up to half of one timeout. */
const FIRST_PAUSE_SHARE = 1 / 32;
/** Twice the hub's own window. A longer wait is the user's to decide on. */
const LONGEST_WAIT_SECONDS = 600;

/** Runs `work` again after each passing failure, and throws the last. */
export async function withRetries<Result>(
  { mostTries, signal, onWait, progress = () => 0 }: Retrying,
  work: () => Promise<Result>,
): Promise<Result> {
  let furthest = progress();
  for (let fruitless = 0; ;) {
    try {
      return await work();
    } catch (error) {
      fruitless = progress() > furthest ? 0 : fruitless + 1;
      furthest = Math.max(furthest, progress());
      if (!(error instanceof PassingFailure)) {
        throw error;
      }
      const told = error.waitSeconds ?? 0;
      if (fruitless === mostTries || told > LONGEST_WAIT_SECONDS) {
        throw error;
      }
      if (told > 0) {
        onWait(`Waiting ${told} s, as ${hubUrl("").host} asks`);
      }
      const pause = patienceMs() * FIRST_PAUSE_SHARE * 2 ** (fruitless - 1);
      await sleep(1000 * told + pause, undefined, { signal });
    }
  }
}

export function hubUrl(path: string): URL {
  const endpoint = process.env.HF_ENDPOINT || "https://huggingface.co";
  const url = URL.parse(`${endpoint.replace(/\/+$/, "")}/${path}`);
  if (url === null || !isWeb(url)) {
    throw new Failure("HF_ENDPOINT must be an address that starts with https:// or http://.");
  }
  return url;
}

/** How long the server may stay silent. Hugging Face's own tools read the same variable. */
function patienceMs(): number {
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
