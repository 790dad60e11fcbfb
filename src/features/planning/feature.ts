import type { SessionKeeper } from "../../session/keeper.ts";
import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import { type Tool, effectsOf } from "../../core/tool.ts";
import { inMainCheckout, worktreeAt } from "../../core/worktree.ts";
import { isRefusedInPlanMode } from "../../safety/decide.ts";
import { moveConversation } from "../worktrees/whereabouts.ts";
import { askTool } from "./ask.ts";
import { createHandOver } from "./hand-over.ts";
import { PlanFolder } from "./plan/folder.ts";
import type { PlanMode } from "./plan/mode.ts";
import { planFeature } from "./plan/plan.ts";
import { tasksFeature } from "./tasks/tasks.ts";
import { type WorkItems, workItems } from "./tasks/work-items.ts";

export function wirePlanning(host: Host, mode: PlanMode, sessions: SessionKeeper): Feature[] {
  const { settings, person, commandLine, agent } = host;
  const { feature: handingOver, request: handOver } = createHandOver();
  const tools = () => agent.features.flatMap((feature) => feature.tools ?? []);
  const plan = planFeature({
    mode,
    person,
    handOver,
    // A plan kept in a worktree would block its removal, or be lost with it.
    folder: new PlanFolder(() => inMainCheckout(host.projectRoot)),
    refusedTools: () => tools().flatMap((tool) => (changesThings(tool) ? tool.spec.name : [])),
    async startNewSession() {
      const folder = host.folder();
      await sessions.startNew();
      // `/new` returns to where the run began, but a plan made in a worktree is meant for that worktree.
      if (host.folder() !== folder) {
        moveConversation(host.conversation(), worktreeAt(folder));
      }
    },
    answersInJson: commandLine.value("schema") !== undefined,
  });
  const tasks = tasksFeature({
    conversation: () => host.conversation(),
    continuations: () => (settings["tasks.keepGoing"] && !mode.on ? settings["tasks.maxContinuations"] : 0),
    followsPlan: () => mode.approved !== undefined,
  });
  const ask = askTool({ person, handOver, mostOptions: () => settings["ask.maxOptions"] });
  return [handingOver, plan, tasks, { tools: [ask] }];
}

/** For a subagent's `work_item_id`. */
export function wireWorkItems(host: Host): WorkItems {
  return workItems(() => host.conversation());
}

/** Judged by its typical call. That is enough for the grammar, since the gate judges the real one. */
function changesThings(tool: Tool): boolean {
  return effectsOf(tool, tool.example).some(isRefusedInPlanMode);
}
