import type { Conversation } from "../../core/conversation.ts";
import { untilAborted } from "../../core/waiting.ts";
import type { Runner } from "./runner.ts";

/** How long a `SessionStart` that is still running may hold up plank's exit. */
const START_GRACE_MS = 2000;

export interface SessionParts {
  runner: Runner;
  cwd(): string;
  warn(text: string): void;
}

/** Runs `SessionStart` and `SessionEnd` in step with the session in use, without holding up the UI. */
export class SessionHooks {
  readonly #parts: SessionParts;
  readonly #closing = new AbortController();
  #id: string | undefined;
  /** What the latest `SessionStart` printed, until it is taken. */
  #context: Promise<string> = Promise.resolve("");

  constructor(parts: SessionParts) {
    this.#parts = parts;
  }

  enter(conversation: Conversation): void {
    const left = this.#id;
    if (conversation.id === left) {
      return;
    }
    this.#id = conversation.id;
    const fresh = left === undefined ? "startup" : "clear";
    const source = conversation.messages().length > 0 ? "resume" : fresh;
    this.#context = this.#context.then(async () => {
      await this.#end(left, "clear");
      return this.#run("SessionStart", conversation.id, { source }, this.#closing.signal);
    });
  }

  /** Waits for `SessionStart`, unless the user interrupts. */
  async started(signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    await untilAborted(this.#context, signal);
  }

  takeContext(): Promise<string> {
    const context = this.#context;
    this.#context = context.then(() => "");
    return context;
  }

  async close(): Promise<void> {
    const timer = setTimeout(() => this.#closing.abort(), START_GRACE_MS);
    await this.#context;
    clearTimeout(timer);
    await this.#end(this.#id, "exit");
  }

  async #end(sessionId: string | undefined, reason: string): Promise<void> {
    if (sessionId !== undefined) {
      await this.#run("SessionEnd", sessionId, { reason }, new AbortController().signal);
    }
  }

  async #run(
    event: "SessionStart" | "SessionEnd",
    sessionId: string,
    details: Record<string, string>,
    signal: AbortSignal,
  ): Promise<string> {
    const subject = details.source ?? details.reason;
    const answer = await this.#parts.runner.run({
      event,
      subject,
      sessionId,
      cwd: this.#parts.cwd(),
      details,
      signal,
    });
    if (answer.objection !== "") {
      this.#parts.warn(`A ${event} hook says: ${answer.objection}`);
    }
    return answer.context;
  }
}
