import type { ToolContext } from "./tool.ts";

/** Produces the next page, of at most `lines` lines if given. It calls `hold` again if more remains. */
export type Continuation = (lines: number | undefined, context: ToolContext) => Promise<string>;

/** Remembers where the last read or cut result stopped, for the `more` tool. */
export class Pager {
  #continuation: Continuation | undefined;
  #hasHeld = false;

  hold(continuation: Continuation | undefined): void {
    this.#continuation = continuation;
    this.#hasHeld = true;
  }

  /** Goes on as if whatever used `other` had used this pager. */
  follow(other: Pager): void {
    if (other.#hasHeld) {
      this.hold(other.#continuation);
    }
  }

  take(): Continuation | undefined {
    const continuation = this.#continuation;
    this.#continuation = undefined;
    return continuation;
  }
}
