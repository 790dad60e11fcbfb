import type { Thinking } from "../../../core/engine.ts";

const LEVELS = { low: 25, medium: 75, max: 100 };

/** Effort from 0 to 100, or null for no thinking, which models treat as a mode of its own. */
export type Effort = number | null;

export function effortOf(thinking: Thinking = "low"): Effort {
  if (thinking === "off") {
    return null;
  }
  return typeof thinking === "number" ? thinking : LEVELS[thinking];
}

/** The names to offer a template with a dial, best first. Some refuse the ones that they do not know. */
export function dialNames(effort: Effort): string[] {
  if (effort === null) {
    return ["none", "no_think", "low"];
  }
  if (effort < 50) {
    return ["low"];
  }
  return effort < 100 ? ["medium", "high"] : ["high"];
}

/** Doubles with every 25 points, from 1,024 tokens at `low`, and leaves most of a small window for the work. */
export function thinkingBudget(effort: Effort, window: number): number | undefined {
  if (effort === null) {
    return 0;
  }
  return effort >= 100 ? undefined : Math.round(Math.min(512 * 2 ** (effort / 25), window / 4));
}
