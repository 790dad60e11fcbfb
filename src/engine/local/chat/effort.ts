import { LEVEL_EFFORTS, type Thinking } from "../../../core/engine.ts";
import type { Profile } from "../../../core/profiles.ts";

const USUAL_NAMES = { low: ["low"], medium: ["medium", "high"], max: ["high", "xhigh"] };

/** Effort from 0 to 100, or null for no thinking, which models treat as a mode of its own. */
export type Effort = number | null;

export function effortOf(thinking: Thinking = "low"): Effort {
  if (thinking === "off") {
    return null;
  }
  return typeof thinking === "number" ? thinking : LEVEL_EFFORTS[thinking];
}

/** The settings to offer a template with a dial, best first. Some refuse the ones that they do not know. */
export function dialSettings(effort: Effort, profile: Profile | undefined): (string | number)[] {
  if (effort === null) {
    return ["none", "no_think", "low"];
  }
  const level = effort < 50 ? "low" : effort < 100 ? "medium" : "max";
  const number = profile?.numericEffort ? Math.max(1, effort) : [];
  return [number, profile?.efforts?.[level] ?? [], USUAL_NAMES[level]].flat();
}

/** Doubles with every 25 points, from 1,024 tokens at `low`, and leaves most of a small window for the work. */
export function thinkingBudget(effort: Effort, window: number): number | undefined {
  if (effort === null) {
    return 0;
  }
  return effort >= 100 ? undefined : Math.round(Math.min(512 * 2 ** (effort / 25), window / 4));
}
