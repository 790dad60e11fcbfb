import { z } from "zod";
import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import type { AssistantMessage } from "../../core/conversation.ts";
import type { GenerationRequest } from "../../core/engine.ts";
import { Failure, describeError } from "../../core/failure.ts";
import type { Choice } from "../../core/person.ts";
import { type Tool, declareTool, defineTool, effectsOf } from "../../core/tool.ts";
import type { Turn } from "../../core/turn.ts";
import { isRefusedInPlanMode } from "../../safety/decide.ts";
import type { SessionKeeper } from "../../session/keeper.ts";
import { askTool, handOver, handOverStage } from "./ask.ts";
import { planCommand } from "./plan-command.ts";
import { type PlanMode, describeMode, takeNews } from "./plan-mode.ts";
import { savePlan } from "./saved-plans.ts";
import { tasksStage } from "./tasks.ts";

const ENTER_PLAN_MODE = declareTool("EnterPlanMode", { kind: "switch_mode" });
const EXIT_PLAN_MODE = declareTool("ExitPlanMode", { kind: "switch_mode" });

const HEADING_OR_LIST = /^ *(?:#+|\d+[.)]|[-*]) \S/m;
const APPROVAL_CHOICES: Choice<"yes" | "no" | "feedback">[] = [
  { value: "yes", label: "Yes", hint: "end plan mode and carry it out" },
  { value: "no", label: "No", hint: "let the model try again" },
  { value: "feedback", label: "Say what to change" },
];

/** The turns in which the model has given a plan. */
const planned = new WeakSet<Turn>();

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
    openingNotes: tell,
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

function enterPlanModeTool({ person }: Host, mode: PlanMode): Tool {
  return defineTool({
    name: ENTER_PLAN_MODE,
    description:
      "Plan before changing anything, for risky or unclear work. Only reading works until the user approves.",
    args: z.object({}),
    example: {},
    // With nobody to approve it, a plan ends the run.
    works: () => person.present,
    effects: () => [],
    async run(_args, { turn }) {
      if (!mode.on) {
        mode.enter();
        turn.emit({ type: "notice", text: "The model has turned plan mode on. /plan off ends it." });
      }
      return { text: takeNews(turn, true) ?? describeMode(turn, true) };
    },
  });
}

function exitPlanModeTool(host: Host, mode: PlanMode): Tool {
  return defineTool({
    name: EXIT_PLAN_MODE,
    description: "In plan mode, show the user your plan for approval.",
    args: z.object({ plan: z.string().trim().min(1) }),
    example: { plan: "1. Add the parser.\n2. Test it." },
    // With nobody there, the note that begins plan mode explains it.
    works: () => host.person.present,
    effects: () => [],
    async run({ plan }, { turn }) {
      if (!mode.on) {
        throw new Failure("plan mode is off, so there is nothing to approve. Go on with the work.");
      }
      return { text: host.person.present ? await review(host, mode, plan, turn) : deliver(host, plan, turn) };
    },
  });
}

async function review(host: Host, mode: PlanMode, plan: string, turn: Turn): Promise<string> {
  const path = save(host, plan, turn);
  turn.emit({ type: "text", text: `\n\n${plan}\n` });
  const answer = await host.person.choose("Approve this plan?", APPROVAL_CHOICES, { lastIsSafe: true });
  if (answer === "yes" && !turn.signal.aborted) {
    mode.end({ path });
    return `The user approved the plan. ${takeNews(turn, false) ?? describeMode(turn, false)} Carry it out now.`;
  }
  if (answer === "no") {
    return "The user rejected the plan, so plan mode stays on. Improve the plan, or ask what to change.";
  }
  handOver(turn, "plan mode is still on, and the user has more to say");
  if (!turn.signal.aborted) {
    turn.emit({ type: "notice", text: "Plan mode stays on. Type what should change." });
  }
  return "The user did not approve the plan, so plan mode stays on. Their next message says what to change.";
}

function deliver(host: Host, plan: string, turn: Turn): string {
  const result = "Nobody is here to approve the plan, so plan mode stays on.";
  save(host, plan, turn);
  // With `--schema`, nothing but the model's JSON may be printed as the answer.
  if (host.commandLine.value("schema") !== undefined) {
    return `${result} Give your final answer.`;
  }
  turn.emit({ type: "output", text: `${plan}\n` });
  handOver(turn, "plan mode is still on, and the plan ends this turn");
  return `${result} The plan was printed for the user.`;
}

/** Small models answer with the plan instead of calling the tool. A person also asks plain questions. */
function saveIfPlan(host: Host, { calls, text }: AssistantMessage, turn: Turn): void {
  const isAnswer = calls.length === 0 && text.trim() !== "";
  if (isAnswer && !planned.has(turn) && (!host.person.present || HEADING_OR_LIST.test(text))) {
    save(host, text, turn);
  }
}

/** Gives the plan's path. One that cannot be saved is still shown, and is in the session. */
function save({ projectRoot }: Host, plan: string, turn: Turn): string | undefined {
  planned.add(turn);
  try {
    const { path } = savePlan(projectRoot, plan);
    turn.emit({ type: "notice", text: `The plan is saved in ${path}` });
    return path;
  } catch (error) {
    turn.emit({ type: "notice", level: "warning", text: describeError(error) });
    return undefined;
  }
}
