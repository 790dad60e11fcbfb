import type { Turn } from "../../core/turn.ts";
import type { Feature } from "../feature.ts";
import { PATIENT, STRICT, TurnGuard } from "./turn-guard.ts";

/** Each turn starts with a clean slate: after a new prompt, the same call may well be wanted again. */
export function loopGuardFeature(isOn: () => boolean, isStrict: (turn: Turn) => boolean): Feature {
  const guards = new WeakMap<Turn, TurnGuard>();
  return {
    stage: "loop guard",
    async beforeTurn(turn) {
      if (isOn()) {
        guards.set(turn, new TurnGuard(turn.emit, isStrict(turn) ? STRICT : PATIENT));
      }
    },
    aroundGenerate: (generation, next, turn) =>
      guards.get(turn)?.generate(generation, next) ?? next(generation),
    aroundCall: (call, next, turn) => guards.get(turn)?.call(call, next) ?? next(call),
    afterStep: async (reply, turn) => guards.get(turn)?.judge(reply),
  };
}
