import type { Usage } from "../../core/conversation.ts";
import type { AgentEvent, Emit } from "../../core/events.ts";
import { callSubject, errorLine } from "../../core/tool-text.ts";

/** Follows a subagent's events. The user sees its calls as dim lines, and never its text as an answer. */
export class Activity {
  doing = "starting";
  turns = 0;
  tokens = 0;
  lastError: string | undefined;
  readonly changedFiles = new Set<string>();
  readonly #label: string;
  readonly #emit: Emit;

  constructor(label: string, emit: Emit) {
    this.#label = label;
    this.#emit = emit;
  }

  count(usage: Usage | undefined): void {
    this.turns += 1;
    this.tokens += usage ? usage.promptTokens + usage.generatedTokens : 0;
  }

  say(text: string, level?: "warning" | "error"): void {
    this.#emit({ type: "notice", level, text: `[${this.#label}] ${text}` });
  }

  /** A background agent must not take over the status line. */
  observe(event: AgentEvent, foreground: boolean): void {
    if (event.type === "tool_call") {
      this.doing = `${event.name} ${callSubject(event.arguments)}`.trim().slice(0, 160);
      this.say(this.doing);
    } else if (event.type === "tool_result") {
      this.#result(event);
    } else if (event.type === "notice") {
      this.lastError = event.level === "error" ? event.text : this.lastError;
      this.say(event.text, event.level && "warning");
    } else if (foreground && (event.type === "progress" || event.type === "speed")) {
      this.#emit(event);
    }
  }

  #result({
    ok,
    display,
    previewed,
    error,
    denial,
    warnings = [],
  }: Extract<AgentEvent, { type: "tool_result" }>): void {
    const changed = ok && display?.kind === "diff" && !previewed ? display.files : [];
    for (const { path, added, removed } of changed) {
      this.changedFiles.add(path);
      this.say(`changed ${path} (+${added} -${removed})`);
    }
    if (error !== undefined) {
      this.say(`failed: ${errorLine({ error })}`);
    }
    for (const warning of [...(denial && !error ? [denial.text] : []), ...warnings]) {
      this.say(warning, "warning");
    }
  }
}

/** Counts the time in which an agent, or one below it, is at work. Time in a queue is never counted. */
export class WorkClock {
  readonly #above: WorkClock | undefined;
  #working = 0;
  #since = 0;
  #leftMs = Infinity;
  #onExpiry = () => {};
  #timer: Timer | undefined;

  constructor(above: WorkClock | undefined) {
    this.#above = above;
  }

  /** Set while the clock stands still. */
  allow(milliseconds: number, onExpiry: () => void): void {
    this.#leftMs = milliseconds;
    this.#onExpiry = onExpiry;
  }

  resume(): void {
    this.#above?.resume();
    if (++this.#working === 1 && this.#leftMs < Infinity) {
      this.#since = performance.now();
      this.#timer = setTimeout(this.#onExpiry, Math.max(0, this.#leftMs));
    }
  }

  pause(): void {
    this.#above?.pause();
    if (--this.#working === 0) {
      clearTimeout(this.#timer);
      this.#leftMs -= performance.now() - this.#since;
    }
  }
}
