import { z } from "zod";
import { Failure } from "../../core/failure.ts";
import type { Choice, Person } from "../../core/person.ts";
import { type Tool, declareTool, defineTool } from "../../core/tool.ts";
import type { Turn } from "../../core/turn.ts";
import { type PlanMode, describeMode, takeNews } from "./plan-mode.ts";
import type { PlanFolder } from "./saved-plans.ts";

const ENTER_PLAN_MODE = declareTool("EnterPlanMode", { kind: "switch_mode" });
const EXIT_PLAN_MODE = declareTool("ExitPlanMode", { kind: "switch_mode" });

/** Saves a plan of the model's, and gives its path unless that failed. */
export type SavePlan = (plan: string, turn: Turn) => string | undefined;

const ANSWERS: Choice<"yes" | "no" | "feedback">[] = [
  { value: "yes", label: "Yes", hint: "end plan mode and carry it out" },
  { value: "no", label: "No", hint: "let the model try again" },
  { value: "feedback", label: "Say what to change" },
];

export function enterPlanModeTool({ mode, person }: PlanParts): Tool {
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

export function exitPlanModeTool(parts: PlanParts, save: SavePlan): Tool {
  return defineTool({
    name: EXIT_PLAN_MODE,
    description: "In plan mode, show the user your plan for approval.",
    args: z.object({ plan: z.string().trim().min(1) }),
    example: { plan: "1. Add the parser.\n2. Test it." },
    // With nobody there, the note that begins plan mode explains it.
    works: () => parts.person.present,
    effects: () => [],
    async run({ plan }, { turn }) {
      if (!parts.mode.on) {
        throw new Failure("plan mode is off, so there is nothing to approve. Go on with the work.");
      }
      return { text: await (parts.person.present ? review : deliver)(parts, save, plan, turn) };
    },
  });
}

async function review(parts: PlanParts, save: SavePlan, plan: string, turn: Turn): Promise<string> {
  const path = save(plan, turn);
  turn.emit({ type: "text", text: `\n\n${plan}\n` });
  const answer = await parts.person.choose("Approve this plan?", ANSWERS, { lastIsSafe: true });
  if (answer === "yes" && !turn.signal.aborted) {
    parts.mode.end({ path });
    return `The user approved the plan. ${takeNews(turn, false) ?? describeMode(turn, false)} Carry it out now.`;
  }
  if (answer === "no") {
    return "The user rejected the plan, so plan mode stays on. Improve the plan, or ask what to change.";
  }
  parts.handOver(turn, "plan mode is still on, and the user has more to say");
  if (!turn.signal.aborted) {
    turn.emit({ type: "notice", text: "Plan mode stays on. Type what should change." });
  }
  return "The user did not approve the plan, so plan mode stays on. Their next message says what to change.";
}

async function deliver(parts: PlanParts, save: SavePlan, plan: string, turn: Turn): Promise<string> {
  const result = "Nobody is here to approve the plan, so plan mode stays on.";
  save(plan, turn);
  if (parts.answersInJson) {
    return `${result} Give your final answer.`;
  }
  turn.emit({ type: "output", text: `${plan}\n` });
  parts.handOver(turn, "plan mode is still on, and the plan ends this turn");
  return `${result} The plan was printed for the user.`;
}

export interface PlanParts {
  mode: PlanMode;
  folder: PlanFolder;
  person: Person;
  /** The names of the tools that the gate refuses in plan mode. */
  refusedTools(): string[];
  /** Ends the turn after this step. The step's other calls are refused with `reason`. */
  handOver(turn: Turn, reason: string): void;
  startNewSession(signal: AbortSignal): Promise<unknown>;
  /** With `--schema`, nothing but the model's JSON may be printed as the answer. */
  answersInJson: boolean;
}
