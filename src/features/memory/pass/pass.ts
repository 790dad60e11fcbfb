import type { Feature } from "../../../agent/feature.ts";
import type { Host } from "../../../agent/host.ts";
import { MAIN_LANE } from "../../../core/engine.ts";
import type { AgentEvent } from "../../../core/events.ts";
import { describeError } from "../../../core/failure.ts";
import type { Turn } from "../../../core/turn.ts";
import { isLoopback, normaliseBaseUrl, shownUrl } from "../../../engine/hosted/address.ts";
import { anchorsOf, findRestriction } from "../../../safety/match.ts";
import { parseRules } from "../../../safety/rules.ts";
import type { MemoryStore } from "../store.ts";
import { extract } from "./extract.ts";
import { biasFor, weighSpan } from "./gate.ts";
import { type Queued, type Span, type SpanQueue, joinSpans, markRead, unreadSpan } from "./span.ts";

const MOST_FAILURES = 3;
const MOST_STATUS_MARKS = 3;

/** Queues the new part of the conversation when a turn ends, and reads the queue while nobody waits. */
export class ExtractionPass implements Feature {
  readonly #host: Host;
  readonly #store: MemoryStore;
  readonly #queue: SpanQueue;
  #turnStarted: number | undefined;
  #waiting = 0;

  constructor(host: Host, store: MemoryStore, queue: SpanQueue) {
    this.#host = host;
    this.#store = store;
    this.#queue = queue;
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
      this.#host.warn(`This turn was not queued for memory: ${describeError(error)}`);
    }
  }

  status(): string | undefined {
    return this.#waiting > MOST_STATUS_MARKS
      ? `✍️ ×${this.#waiting}`
      : "✍️".repeat(this.#waiting) || undefined;
  }

  async idle(signal: AbortSignal): Promise<void> {
    const lock = this.#host.engines.info !== undefined && this.#next() ? this.#queue.claim() : undefined;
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

  #isEnabled(): boolean {
    const { settings, commandLine } = this.#host;
    const isWanted = settings["memory.autoExtract"] ?? remoteServer(this.#host) === undefined;
    return isWanted && !commandLine.has("no-session") && mayWriteUnasked(this.#host, this.#store);
  }

  /** A turn that is passed over stays unread, so a later span takes it in. */
  #enqueue(turnSeconds: number): void {
    const { settings } = this.#host;
    const conversation = this.#host.conversation();
    const isWanted = this.#isEnabled() && turnSeconds >= settings["memory.minTurnSeconds"];
    const span = isWanted ? unreadSpan(conversation, settings["memory.extractEveryNTurns"]) : undefined;
    if (span !== undefined) {
      this.#queue.add({ ...span, server: remoteServer(this.#host) });
      markRead(conversation, span);
    }
  }

  /** What was said to one model is never sent to another party's server. */
  #readable(): Queued[] {
    const server = remoteServer(this.#host);
    const queued = this.#isEnabled() ? this.#queue.list() : [];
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
    this.#queue.save(joined);
    this.#queue.remove(held.name);
    return joined;
  }

  /** A span leaves the queue only once it is dealt with, so one that is interrupted is still first. */
  async #read(queued: Queued, signal: AbortSignal): Promise<void> {
    const started = performance.now();
    const gate = queued.span.gate ?? (await this.#judge(queued.span, signal));
    if (signal.aborted) {
      return;
    }
    if (gate === "rejected") {
      return this.#queue.remove(queued.name);
    }
    queued.span.gate = gate;
    this.#queue.save(queued);
    const outcome =
      gate === "passed" ? await extract(this.#host, this.#store, queued.span, signal) : undefined;
    if (outcome !== undefined) {
      this.#queue.remove(queued.name);
      this.#waiting -= 1;
      this.#host.emit({
        type: "notice",
        text: `memory completed in ${Math.round((performance.now() - started) / 1000)}s${outcome}`,
      });
    } else if (gate === "passed" && !signal.aborted) {
      throw new Error("the model stopped before it answered.");
    }
  }

  /** A gate that is unsure, or fails, is never the reason that a memory is lost. */
  async #judge(span: Span, signal: AbortSignal): Promise<"passed" | "held" | "rejected"> {
    const { settings, engines } = this.#host;
    if (!settings["memory.gate"]) {
      return "passed";
    }
    const bias = biasFor(settings["memory.gateBias"], engines.info?.model ?? "");
    const percent = await weighSpan(this.#host, span, "A", signal).catch(() => undefined);
    if (percent === undefined || percent >= settings["memory.gatePercent"] + bias) {
      return "passed";
    }
    return span.parts <= settings["memory.heldSpanCap"] ? "held" : "rejected";
  }

  #failed({ name, span }: Queued, error: unknown): void {
    const failures = span.failures + 1;
    if (failures < MOST_FAILURES) {
      this.#queue.save({ name, span: { ...span, failures } });
    } else {
      this.#queue.remove(name);
      this.#waiting -= 1;
    }
    this.#host.warn(
      `The memory pass failed${failures < MOST_FAILURES ? " and will run again later" : " again and was dropped"}: ${describeError(error)}`,
    );
  }
}

/** Names the provider, unless the model runs on this machine. */
function remoteServer({ settings }: Host): string | undefined {
  const provider = settings["provider.name"];
  const baseUrl = settings["provider.baseUrl"];
  if (provider === undefined || baseUrl === undefined) {
    return provider;
  }
  const url = normaliseBaseUrl(baseUrl, provider);
  return isLoopback(url) ? undefined : shownUrl(url);
}

/** The pass has nobody to ask, so it runs only where `remember` and `forget` would need no approval. */
function mayWriteUnasked(host: Host, store: MemoryStore): boolean {
  const { settings, unreadable } = host;
  const { rules, problems } = parseRules({
    allow: [],
    ask: settings["permissions.ask"],
    deny: settings["permissions.deny"],
  });
  const anchors = anchorsOf(host);
  const isRestricted = store.files.some(({ path }) =>
    ["remember", "forget"].some((tool) =>
      findRestriction([...rules.ask, ...rules.deny], tool, { kind: "memory", path, named: path }, anchors),
    ),
  );
  const isSure = unreadable.length === 0 && problems.length === 0;
  return isSure && !isRestricted && ["auto", "yolo"].includes(settings["safety.approve"]);
}
