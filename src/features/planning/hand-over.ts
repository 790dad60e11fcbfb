import type { Feature } from "../../agent/feature.ts";
import { Failure } from "../../core/failure.ts";
import type { Turn } from "../../core/turn.ts";

export interface HandOver {
  feature: Feature;
  /** Ends the turn after this step. The step's other calls are refused with `reason`. */
  request: (turn: Turn, reason: string) => void;
}

/** Lets a tool give the word to the user, whose next prompt is then the answer. That works in every UI. */
export function createHandOver(): HandOver {
  const reasons = new WeakMap<Turn, string>();
  return {
    request: (turn, reason) => void reasons.set(turn, reason),
    feature: {
      stage: "hand-over",
      async aroundCall(call, next, turn) {
        const reason = reasons.get(turn);
        if (reason !== undefined) {
          throw new Failure(`${reason}, so this call was not run.`);
        }
        return next(call);
      },
      afterStep: async (_reply, turn) => (reasons.has(turn) ? { end: "done" } : undefined),
    },
  };
}
