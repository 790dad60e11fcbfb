import type { Host } from "../host.ts";
import { isGuided } from "../small-models.ts";
import type { Turn } from "../../core/turn.ts";
import type { Feature } from "../feature.ts";
import { PATIENT, STRICT, TurnGuard } from "./turn-guard.ts";

/** Each turn starts with a clean slate: after a new prompt, the same call may well be wanted again. */
export function loopGuardFeature(host: Host): Feature {
  const guards = new WeakMap<Turn, TurnGuard>();
  return {
    stage: "loop guard",
    async beforeTurn(turn) {
      if (host.settings["agent.loopGuard"]) {
        const isStrict = turn.subagent === undefined && isGuided(host);
        guards.set(turn, new TurnGuard(turn.emit, isStrict ? STRICT : PATIENT));
      }
    },
    aroundGenerate: (generation, next, turn) =>
      guards.get(turn)?.generate(generation, next) ?? next(generation),
    aroundCall: (call, next, turn) => guards.get(turn)?.call(call, next) ?? next(call),
    afterStep: async (reply, turn) => guards.get(turn)?.judge(reply),
  };
}
