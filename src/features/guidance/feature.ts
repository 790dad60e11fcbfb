import type { Feature } from "../../agent/feature.ts";
import type { Turn } from "../../core/turn.ts";
import { type Library, brief } from "./briefing.ts";
import { GuidedTurn } from "./guided-turn.ts";
import { intentOf } from "./prompt.ts";

interface GuidanceParts extends Library {
  isOn(): boolean;
  /** False where the right reply to an order may be no change: a plan, or an answer that fits a schema. */
  mayChange(): boolean;
}

/** Leads a very small model through what a larger one does unasked: look at the file, then act instead of talking. */
export function guidanceFeature(parts: GuidanceParts): Feature {
  const turns = new WeakMap<Turn, GuidedTurn>();
  return {
    stage: "guidance",
    async beforePrompt(prompt, turn) {
      if (!parts.isOn()) {
        return;
      }
      const intent = intentOf(prompt);
      const subjects = intent === "run" ? [] : await brief(parts, prompt, intent === "change", turn);
      const errand = { prompt, intent, subjects };
      turns.set(turn, turns.get(turn)?.joinedBy(errand) ?? new GuidedTurn(parts, errand, turn));
    },
    aroundGenerate(generation, next, turn) {
      // Plan mode may begin at any step.
      if (!parts.mayChange()) {
        turns.get(turn)?.release();
      }
      const request = turns.get(turn)?.steer(generation.request) ?? generation.request;
      return next({ ...generation, request });
    },
    aroundCall: (call, next, turn) => turns.get(turn)?.call(call, next) ?? next(call),
  };
}
