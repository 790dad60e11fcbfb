import type { AgentEvent } from "../../core/events.ts";
import { oneLine } from "../../core/sanitize.ts";
import { stderr } from "../outlet.ts";

const ERASE_LINE = "\r\x1b[K";

/** One transient line on stderr, for a person who watches a run that prints nothing until its answer. */
export class Ticker {
  #shown = "";

  observe(event: AgentEvent): void {
    const text = describe(event);
    if (text !== undefined && text !== this.#shown && process.stderr.isTTY && process.env.TERM !== "dumb") {
      stderr.write(ERASE_LINE + Bun.sliceAnsi(text, 0, (process.stderr.columns || 80) - 1));
      this.#shown = text;
    }
  }

  clear(): void {
    stderr.write(this.#shown === "" ? "" : ERASE_LINE);
    this.#shown = "";
  }
}

function describe(event: AgentEvent): string | undefined {
  if (event.type === "progress") {
    const share = event.total ? ` ${Math.floor((100 * (event.done ?? 0)) / event.total)}%` : "";
    return `${oneLine(event.activity)}…${share}`;
  }
  return event.type === "text" || event.type === "call_delta" ? "writing…" : undefined;
}
