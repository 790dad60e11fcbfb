import type { StreamEvent } from "../../core/events.ts";

/** Headless runs show no progress, so a long wait also gets one notice. */
const NOTICE_AFTER_SECONDS = 30;

/** Times how long a server has said nothing: shows the wait, and gives up at the limit. */
export class Silence implements Disposable {
  readonly #controller = new AbortController();
  readonly #deadline: NodeJS.Timeout;
  readonly #ticker: NodeJS.Timeout;
  #since = performance.now();
  #noticed = false;

  constructor(limitSeconds: number, emit: (event: StreamEvent) => void) {
    this.#deadline = setTimeout(() => this.#controller.abort(), limitSeconds * 1000);
    this.#ticker = setInterval(() => {
      const seconds = Math.round((performance.now() - this.#since) / 1000);
      if (!this.#noticed && seconds >= Math.min(NOTICE_AFTER_SECONDS, limitSeconds / 10)) {
        this.#noticed = true;
        emit({
          type: "notice",
          text: `Still waiting for the server, which may stay silent for ${limitSeconds} s.`,
        });
      }
      emit({ type: "progress", activity: `Waiting for the server (${seconds} s)` });
    }, 1000);
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  /** Passes a body through. Any byte, even of a keep-alive, shows that the server is still there. */
  async *watch(body: AsyncIterable<Uint8Array> | null): AsyncGenerator<Uint8Array> {
    for await (const chunk of body ?? []) {
      this.#deadline.refresh();
      yield chunk;
    }
  }

  /** The server has sent part of the reply, so there is no wait to show. */
  broken(): void {
    this.#since = performance.now();
    this.#ticker.refresh();
  }

  [Symbol.dispose](): void {
    clearTimeout(this.#deadline);
    clearInterval(this.#ticker);
    this.#controller.abort();
  }
}
