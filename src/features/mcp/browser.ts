// The two ends of a sign-in's trip through the user's browser.
import { Failure, describeError } from "../../core/failure.ts";
import { waitFor } from "../../core/waiting.ts";
import { findProgram } from "../../platform/programs.ts";

const PATIENCE_MINUTES = 5;
const ROUTE = "/callback";

/** Listens on this machine for the one request that brings the browser back. */
export class BrowserCallback implements Disposable {
  readonly url: string;
  /** Any page or program can reach the port, so an answer counts only if it repeats this. */
  readonly state = crypto.randomUUID();
  readonly #server: Bun.Server<undefined>;
  readonly #arrival = Promise.withResolvers<void>();
  #query: URLSearchParams | undefined;

  constructor(port: number | undefined) {
    try {
      this.#server = Bun.serve({
        hostname: "127.0.0.1",
        port: port ?? 0,
        fetch: (request) => this.#take(request),
      });
    } catch (error) {
      throw new Failure(`plank cannot listen for the browser: ${describeError(error)}`);
    }
    // A client that was registered by hand has its address as Claude Code spells it.
    this.url = `http://${port === undefined ? "127.0.0.1" : "localhost"}:${this.#server.port}${ROUTE}`;
  }

  async answer(signal: AbortSignal): Promise<{ authorizationCode: string; iss: string | undefined }> {
    await waitFor(this.#arrival.promise, PATIENCE_MINUTES * 60, signal);
    signal.throwIfAborted();
    const query = this.#query;
    if (query === undefined) {
      throw new Failure(`the browser did not come back in ${PATIENCE_MINUTES} minutes`);
    }
    const authorizationCode = query.get("code");
    if (!authorizationCode) {
      throw new Failure(
        `it was refused: ${query.get("error_description") ?? query.get("error") ?? "no code came back"}`,
      );
    }
    return { authorizationCode, iss: query.get("iss") ?? undefined };
  }

  [Symbol.dispose](): void {
    void this.#server.stop();
  }

  #take(request: Request): Response {
    const url = URL.parse(request.url);
    if (url?.pathname !== ROUTE || url.searchParams.get("state") !== this.state) {
      return new Response("This is not the sign-in that plank is waiting for.", { status: 400 });
    }
    this.#query ??= url.searchParams;
    this.#arrival.resolve();
    return new Response("You can close this page and go back to plank.", {
      headers: { connection: "close" },
    });
  }
}

/** The server chose the address, and an opener would hand any other kind to whichever program claims it. */
export function requireWebPage({ protocol, hostname }: URL): void {
  if (
    protocol !== "https:" &&
    !(protocol === "http:" && ["localhost", "127.0.0.1", "[::1]"].includes(hostname))
  ) {
    throw new Failure("its sign-in page is not an https address");
  }
}

/** The address is shown too, so a machine with no browser is no failure. */
export function openInBrowser(page: URL): void {
  const hasDisplay = Boolean(process.env.DISPLAY ?? process.env.WAYLAND_DISPLAY);
  const usual = process.platform === "darwin" ? "open" : hasDisplay ? "xdg-open" : "";
  const name = process.env.BROWSER || usual;
  const program = name.startsWith("/") ? name : name && findProgram(name);
  try {
    if (program) {
      Bun.spawn([program, page.href], { stdio: ["ignore", "ignore", "ignore"], detached: true }).unref();
    }
  } catch {
    // The user can still open the address.
  }
}
