import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import { isGuided } from "../../agent/request.ts";
import type { Turn } from "../../core/turn.ts";
import { brief } from "./briefing.ts";
import { GuidedTurn } from "./guided-turn.ts";
import { intentOf } from "./prompt.ts";

/** Leads a very small model through what a larger one does unasked: look at the file, then act instead of talking. */
export function guidanceFeature(host: Host, isPlanning: () => boolean): Feature {
  const turns = new WeakMap<Turn, GuidedTurn>();
  return {
    stage: "guidance",
    async beforePrompt(prompt, turn) {
      if (!isGuided(host)) {
        return;
      }
      const intent = intentOf(prompt);
      const subjects = intent === "run" ? [] : await brief(host, prompt, intent === "change", turn);
      const asked = { prompt, intent, subjects };
      turns.set(turn, turns.get(turn)?.joinedBy(asked) ?? new GuidedTurn(host, asked, turn));
    },
    aroundGenerate(generation, next, turn) {
      // The right reply to an order may be no change: a plan, which may begin at any step, or an answer that fits a schema.
      if (isPlanning() || host.commandLine.value("schema") !== undefined) {
        turns.get(turn)?.release();
      }
      const request = turns.get(turn)?.steer(generation.request) ?? generation.request;
      return next({ ...generation, request });
    },
    aroundCall: (call, next, turn) => turns.get(turn)?.call(call, next) ?? next(call),
  };
}
