import type { Feature } from "../../../agent/feature.ts";
import { MAIN_LANE } from "../../../core/engine.ts";
import type { AgentEvent } from "../../../core/events.ts";
import { describeError } from "../../../core/failure.ts";
import type { Turn } from "../../../core/turn.ts";
import { weighSpan } from "./ask.ts";
import { type ExtractionParts, extract } from "./extract.ts";
import { type Queued, type Span, type SpanQueue, joinSpans, markRead, unreadSpan } from "./span.ts";

export interface PassSettings {
  enabled: boolean;
  /** The provider in use, or undefined when the model runs on this machine. */
  server: string | undefined;
  everyTurns: number;
  leastTurnSeconds: number;
  /** The percentage that a span needs, or undefined with the gate off. */
  threshold: number | undefined;
  heldSpanCap: number;
}

export interface PassParts extends ExtractionParts {
  queue: SpanQueue;
  settings(): PassSettings;
}

const MOST_FAILURES = 3;
const MOST_STATUS_MARKS = 3;

/** Queues the new part of the conversation when a turn ends, and reads the queue while nobody waits. */
export class ExtractionPass implements Feature {
  readonly #parts: PassParts;
  #turnStarted: number | undefined;
  #waiting = 0;

  constructor(parts: PassParts) {
    this.#parts = parts;
  }

  async beforeTurn({ lane }: Turn): Promise<void> {
    if (lane === MAIN_LANE) {
      this.#turnStarted = performance.now();
    }
  }

  observe(event: AgentEvent): void {
    if (event.type !== "end" || this.#turnStarted === undefined) {
      return;
    }
    const seconds = (performance.now() - this.#turnStarted) / 1000;
    this.#turnStarted = undefined;
    try {
      if (event.reason === "done") {
        this.#enqueue(seconds);
      }
    } catch (error) {
      this.#warn(`This turn was not queued for memory: ${describeError(error)}`);
    }
  }

  status(): string | undefined {
    return this.#waiting > MOST_STATUS_MARKS
      ? `✍️ ×${this.#waiting}`
      : "✍️".repeat(this.#waiting) || undefined;
  }

  async idle(signal: AbortSignal): Promise<void> {
    const lock = this.#parts.window() !== undefined && this.#next() ? this.#parts.queue.claim() : undefined;
    if (lock === undefined) {
      this.#waiting = 0;
      return;
    }
    try {
      for (let next = this.#next(); next !== undefined && !signal.aborted; next = this.#next()) {
        const queued = this.#withHeld(next);
        try {
          await this.#read(queued, signal);
        } catch (error) {
          return signal.aborted ? undefined : this.#failed(queued, error);
        }
      }
    } finally {
      lock.release();
    }
  }

  /** A turn that is passed over stays unread, so a later span takes it in. */
  #enqueue(turnSeconds: number): void {
    const { enabled, leastTurnSeconds, everyTurns, server } = this.#parts.settings();
    const conversation = this.#parts.conversation();
    const span =
      enabled && turnSeconds >= leastTurnSeconds ? unreadSpan(conversation, everyTurns) : undefined;
    if (span !== undefined) {
      this.#parts.queue.add({ ...span, server });
      markRead(conversation, span);
    }
  }

  /** What was said to one model is never sent to another party's server. */
  #readable(): Queued[] {
    const { enabled, server } = this.#parts.settings();
    const queued = enabled ? this.#parts.queue.list() : [];
    return queued.filter(({ span }) => server === undefined || span.server === server);
  }

  #next(): Queued | undefined {
    const waiting = this.#readable().filter(({ span }) => span.gate !== "held");
    this.#waiting = waiting.length;
    return waiting[0];
  }

  #withHeld(next: Queued): Queued {
    const held = this.#readable().find(({ span }) => span.gate === "held");
    if (held === undefined) {
      return next;
    }
    const joined = { name: next.name, span: joinSpans(held.span, next.span) };
    this.#parts.queue.save(joined);
    this.#parts.queue.remove(held.name);
    return joined;
  }

  /** A span leaves the queue only once it is dealt with, so one that is interrupted is still first. */
  async #read(queued: Queued, signal: AbortSignal): Promise<void> {
    const { queue, emit } = this.#parts;
    const started = performance.now();
    const gate = queued.span.gate ?? (await this.#judge(queued.span, signal));
    if (signal.aborted) {
      return;
    }
    if (gate === "rejected") {
      return queue.remove(queued.name);
    }
    queued.span.gate = gate;
    queue.save(queued);
    const outcome = gate === "passed" ? await extract(this.#parts, queued.span, signal) : undefined;
    if (outcome !== undefined) {
      queue.remove(queued.name);
      this.#waiting -= 1;
      emit({
        type: "notice",
        text: `memory completed in ${Math.round((performance.now() - started) / 1000)}s${outcome}`,
      });
    } else if (gate === "passed" && !signal.aborted) {
      throw new Error("the model stopped before it answered.");
    }
  }

  /** A gate that is unsure, or fails, is never the reason that a memory is lost. */
  async #judge(span: Span, signal: AbortSignal): Promise<"passed" | "held" | "rejected"> {
    const { threshold, heldSpanCap } = this.#parts.settings();
    if (threshold === undefined) {
      return "passed";
    }
    const percent = await weighSpan(this.#parts, span, "A", signal).catch(() => undefined);
    if (percent === undefined || percent >= threshold) {
      return "passed";
    }
    return span.parts <= heldSpanCap ? "held" : "rejected";
  }

  #failed({ name, span }: Queued, error: unknown): void {
    const failures = span.failures + 1;
    if (failures < MOST_FAILURES) {
      this.#parts.queue.save({ name, span: { ...span, failures } });
    } else {
      this.#parts.queue.remove(name);
      this.#waiting -= 1;
    }
    this.#warn(
      `The memory pass failed${failures < MOST_FAILURES ? " and will run again later" : " again and was dropped"}: ${describeError(error)}`,
    );
  }

  #warn(text: string): void {
    this.#parts.emit({ type: "notice", level: "warning", text });
  }
}
