// The modes that Shift-Tab steps through: the approval modes apart from `yolo`, and plan mode.
import type { Feature } from "../agent/feature.ts";
import { type SettingsStore, setSetting } from "../config/store.ts";
import type { PlanMode } from "../features/planning/plan-mode.ts";

const NEXT = { yolo: "auto", auto: "ask", ask: "plan", plan: "preview", preview: "auto" } as const;

const MEANINGS = {
  auto: "edits and sandboxed commands run unasked",
  ask: "changes and commands need your approval",
  plan: "the model only reads, and then plans",
  preview: "changes and commands are only shown",
};

export interface Modes extends Feature {
  /** Turns to the next mode, and says what it means. Nothing is saved. */
  cycle(): string;
}

export function modesFeature(store: SettingsStore, planMode: PlanMode): Modes {
  const approval = () => store.settings["safety.approve"];
  return {
    cycle() {
      const next = NEXT[planMode.on ? "plan" : approval()];
      if (next === "plan") {
        // The approval mode stays, for when the plan is carried out.
        planMode.enter();
      } else {
        setSetting(store, "safety.approve", next, { kind: "run", name: "Shift-Tab" });
      }
      if (next === NEXT.plan) {
        planMode.end(planMode.approved);
      }
      return `${next} mode: ${MEANINGS[next]}`;
    },
    status: () => (approval() === "auto" || planMode.on ? undefined : `${approval()} mode`),
  };
}
