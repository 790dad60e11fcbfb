import type { Feature } from "../../agent/feature.ts";
import type { Thinking } from "../../core/engine.ts";
import { UsageError } from "../../core/failure.ts";

export interface ThinkingDial {
  get(): Thinking | undefined;
  /** Returns whether `typed` was a valid effort. */
  set(typed: string): boolean;
}

export function thinkingFeature(dial: ThinkingDial): Feature {
  const usage = "[off|low|medium|max|0-100]";
  const run = async (typed: string) => {
    if (typed !== "" && !dial.set(typed)) {
      throw new UsageError(`"${typed}" is not a thinking effort. Use /think ${usage}.`);
    }
    return `Thinking: ${dial.get() ?? "not set, so a local model uses low and a server decides"}.`;
  };
  return {
    commands: [{ name: "think", usage, summary: "Show or set the thinking effort for this run", run }],
  };
}
