import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import type { AssistantMessage } from "../../core/conversation.ts";
import type { GenerationRequest } from "../../core/engine.ts";
import { describeError } from "../../core/failure.ts";
import { type Tool, effectsOf } from "../../core/tool.ts";
import type { Turn } from "../../core/turn.ts";
import { inMainCheckout, worktreeAt } from "../../core/worktree.ts";
import { isRefusedInPlanMode } from "../../safety/decide.ts";
import type { SessionKeeper } from "../../session/keeper.ts";
import { moveConversation } from "../worktrees/state.ts";
import { askTool, createHandOver } from "./ask.ts";
import { planCommand } from "./plan-command.ts";
import { type PlanMode, describeMode, takeNews } from "./plan-mode.ts";
import { type PlanParts, type SavePlan, enterPlanModeTool, exitPlanModeTool } from "./plan-tools.ts";
import { PlanFolder } from "./saved-plans.ts";
import { type WorkItems, workItems } from "./task-list.ts";
import { tasksFeature } from "./tasks.ts";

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

const HEADING_OR_LIST = /^ *(?:#+|\d+[.)]|[-*]) \S/m;

/** The gate does the refusing. This tells the model, steers a local one, and handles the plans. */
export function planFeature(parts: PlanParts): Feature {
  const { mode } = parts;
  const planned = new WeakSet<Turn>();

  /** A plan that cannot be saved is still shown, and is in the session. */
  const save: SavePlan = (plan, turn) => {
    planned.add(turn);
    try {
      const { path } = parts.folder.save(plan);
      turn.emit({ type: "notice", text: `The plan is saved in ${path}` });
      return path;
    } catch (error) {
      turn.emit({ type: "notice", level: "warning", text: describeError(error) });
      return undefined;
    }
  };

  async function tell(turn: Turn): Promise<void> {
    const text = takeNews(turn, mode.on);
    if (text !== undefined) {
      turn.conversation.append({ type: "note", text });
    }
  }

  return {
    stage: "plan mode",
    tools: [enterPlanModeTool(parts), exitPlanModeTool(parts, save)],
    commands: [planCommand(parts)],
    beforeTurn: tell,
    beforeStep: tell,
    aroundGenerate: (generation, next) =>
      next(
        mode.on ? { ...generation, request: without(parts.refusedTools(), generation.request) } : generation,
      ),
    async afterStep(reply, turn) {
      if (mode.on && !turn.subagent && !planned.has(turn) && isPlan(reply, parts)) {
        save(reply.text, turn);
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
function without(refused: string[], request: GenerationRequest): GenerationRequest {
  const forced = typeof request.toolChoice === "object" ? request.toolChoice.name : undefined;
  const callable = request.callable.filter(({ name }) => name === forced || !refused.includes(name));
  return { ...request, callable };
}

/** Small models answer with the plan instead of calling the tool. A person also asks plain questions. */
function isPlan({ calls, text }: AssistantMessage, { person }: PlanParts): boolean {
  return calls.length === 0 && text.trim() !== "" && (!person.present || HEADING_OR_LIST.test(text));
}
