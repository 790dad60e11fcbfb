import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import type { GenerationRequest } from "../../core/engine.ts";
import { type Tool, effectsOf } from "../../core/tool.ts";
import type { Turn } from "../../core/turn.ts";
import { isRefusedInPlanMode } from "../../safety/decide.ts";
import type { SessionKeeper } from "../../session/keeper.ts";
import { askTool, handOverStage } from "./ask.ts";
import { planCommand } from "./plan-command.ts";
import { type PlanMode, describeMode, takeNews } from "./plan-mode.ts";
import { enterPlanModeTool, exitPlanModeTool, saveIfPlan } from "./plan-tools.ts";
import { tasksStage } from "./tasks.ts";

export function planningFeature(host: Host, mode: PlanMode, sessions: SessionKeeper): Feature[] {
  return [
    handOverStage,
    planModeStage(host, mode, sessions),
    tasksStage(host, mode),
    { tools: [askTool(host)] },
  ];
}

/** The gate does the refusing. This tells the model, steers a local one, and handles the plans. */
function planModeStage(host: Host, mode: PlanMode, sessions: SessionKeeper): Feature {
  async function tell(turn: Turn): Promise<void> {
    const text = takeNews(turn, mode.on);
    if (text !== undefined) {
      turn.conversation.append({ type: "note", text });
    }
  }

  return {
    stage: "plan mode",
    tools: [enterPlanModeTool(host, mode), exitPlanModeTool(host, mode)],
    commands: [planCommand(host, mode, sessions)],
    beforeTurn: tell,
    beforeStep: tell,
    aroundGenerate: (generation, next) =>
      next(mode.on ? { ...generation, request: withoutRefused(host, generation.request) } : generation),
    async afterStep(reply, turn) {
      if (mode.on && !turn.subagent) {
        saveIfPlan(host, reply, turn);
      }
      return undefined;
    },
    survivesCompaction(turn) {
      const path = mode.approved?.path;
      return mode.on
        ? describeMode(turn, true)
        : path && `The plan that the user last approved is in ${path}`;
    },
    observe(event) {
      if (event.type === "end") {
        mode.settle();
      }
    },
    status: () => (mode.on ? "plan mode" : undefined),
  };
}

/** `callable` narrows a forced call and leaves the prompt as it is. A tool that the user forces stays in. */
function withoutRefused({ agent }: Host, request: GenerationRequest): GenerationRequest {
  const tools = agent.features.flatMap((feature) => feature.tools ?? []);
  const refused = tools.filter(changesThings).map(({ spec }) => spec.name);
  const forced = typeof request.toolChoice === "object" ? request.toolChoice.name : undefined;
  const callable = request.callable.filter(({ name }) => name === forced || !refused.includes(name));
  return { ...request, callable };
}

/** Judged by its typical call. That is enough for the grammar, since the gate judges the real one. */
function changesThings(tool: Tool): boolean {
  return effectsOf(tool, tool.example).some(isRefusedInPlanMode);
}
