import type { DisplaySettings } from "../../core/driver.ts";
import { MAIN_LANE } from "../../core/engine.ts";
import type { AgentEvent, Emit } from "../../core/events.ts";
import type { JsonObject } from "../../core/json.ts";
import { Sanitizer, escapeUnsafe, oneLine, sanitize } from "../../core/sanitize.ts";
import { callSubject, errorLine } from "../../core/tool-text.ts";
import type { ToolOutput } from "../../core/tool.ts";
import { stderr, stdout } from "../outlet.ts";
import { Ticker } from "./ticker.ts";

/** The form in which a run with no person reports. */
export interface Printer {
  emit: Emit;
  /** Set once there is a driver to ask. */
  display?: () => DisplaySettings;
  /** Precedes a turn that no prompt asked for. */
  announceWakeUp?(jobs: number): void;
  /** Reports a failure that ends the run. The caller also prints it on stderr. */
  fail?(message: string): void;
}

export function jsonPrinter(): Printer {
  return {
    emit: (event) => print(toJsonEvent(event)),
    announceWakeUp: (count) => print({ type: "jobs_finished", count }),
    fail(text) {
      print({ type: "notice", text });
      print({ type: "end", reason: "error" });
    },
  };
}

function print(line: JsonObject | undefined): void {
  if (line !== undefined) {
    stdout.write(`${escapeUnsafe(JSON.stringify(line))}\n`);
  }
}

/** The public form of an event. Scripts depend on these names. */
function toJsonEvent(event: AgentEvent): JsonObject | undefined {
  const { type } = event;
  switch (type) {
    case "session":
      return { type, id: event.id, model: event.model, context_window: event.contextWindow };
    case "text":
    case "thinking":
    case "notice":
      return { type, text: event.text };
    case "output":
      return { type: "text", text: event.text };
    case "tool_call":
      return { type, id: event.id, name: event.name, arguments: event.arguments };
    case "tool_result":
      return { type, id: event.id, name: event.name, ok: event.ok, text: event.text };
    case "usage":
      return {
        type,
        lane: event.lane,
        prompt_tokens: event.promptTokens,
        reused_tokens: event.reusedTokens,
        generated_tokens: event.generatedTokens,
        first_token_ms: Math.round(event.firstTokenMs),
        tokens_per_second: Math.round(event.tokensPerSecond * 100) / 100,
      };
    case "check":
      return { ...event, passed: event.outcome === "passed" };
    case "attempt_discarded":
      return { ...event };
    case "changes":
      return { type, files: event.files };
    case "end":
      return {
        type,
        reason: event.reason,
        answer: event.reason === "interrupted" ? undefined : event.answer,
        check: event.check,
      };
    default:
      return undefined;
  }
}

/** Puts answers on stdout, and everything else on stderr. */
export class TextPrinter implements Printer {
  display?: () => DisplaySettings;
  readonly #thinking = new Sanitizer();
  readonly #output = new Sanitizer();
  readonly #ticker = new Ticker();
  /** A reply's text waits here until it is known whether it is the answer. */
  #reply = "";
  #replyEnded = false;
  #midLine = false;

  readonly emit = (event: AgentEvent): void => {
    switch (event.type) {
      case "text":
        this.#beginReply();
        this.#reply += event.text;
        break;
      case "thinking":
        this.#aside(this.display?.().showThinking ? this.#thinking.push(event.text) : "");
        break;
      case "usage":
        this.#replyEnded ||= event.lane === MAIN_LANE;
        break;
      case "notice":
      case "changes":
        this.#line(`plank: ${event.text}`);
        break;
      case "output":
        this.#answer(event.text);
        break;
      case "tool_call":
        if (!event.isCheck) {
          this.#setReplyAside();
        }
        this.#call(event.name, event.arguments);
        break;
      case "tool_result":
        this.#result(event);
        break;
      case "end":
        this.#end(event.answer);
        break;
      case "session":
        this.#ticker.clear();
        break;
      default:
        break;
    }
    if (!this.#midLine) {
      this.#ticker.observe(event);
    }
  };

  #beginReply(): void {
    if (this.#replyEnded) {
      this.#setReplyAside();
    }
  }

  #setReplyAside(): void {
    this.#line(this.#reply.trim());
    this.#reply = "";
    this.#replyEnded = false;
  }

  #call(name: string, args: unknown): void {
    this.#line(
      `> ${oneLine(name)} ${this.display?.().showToolCalls ? JSON.stringify(args) : callSubject(args)}`,
    );
  }

  #result(result: ToolOutput): void {
    const error = errorLine(result);
    this.#line(
      this.display?.().showToolResults ? result.text : error === undefined ? "" : `  failed: ${error}`,
    );
  }

  #end(answer: string | undefined): void {
    if (answer !== undefined) {
      this.#reply = "";
    }
    this.#setReplyAside();
    this.#answer(!answer || answer.endsWith("\n") ? (answer ?? "") : `${answer}\n`);
    stdout.write(this.#output.flush());
  }

  /** A pipe or a file gets the text exactly as it is. */
  #answer(text: string): void {
    this.#ticker.clear();
    stdout.write(process.stdout.isTTY ? this.#output.push(text) : text);
  }

  /** Ends a line of thinking first, even when there is no text to add. */
  #line(text: string): void {
    this.#aside(this.#thinking.flush());
    this.#aside(this.#midLine ? "\n" : "");
    this.#aside(text === "" ? "" : `${sanitize(text).trimEnd()}\n`);
  }

  #aside(text: string): void {
    if (text !== "") {
      // Scripts watch stderr for markers, so nothing that the model says may pass for one.
      const guarded = text.replaceAll(this.#midLine ? /(?<=\n)\+/g : /^\+/gm, " +");
      this.#ticker.clear();
      stderr.write(guarded);
      this.#midLine = !text.endsWith("\n");
    }
  }
}
