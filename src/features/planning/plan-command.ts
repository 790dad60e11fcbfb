import type { Host } from "../../agent/host.ts";
import { UsageError } from "../../core/failure.ts";
import type { Choice } from "../../core/person.ts";
import { nearestWord } from "../../core/text.ts";
import type { SlashCommand } from "../../core/turn.ts";
import { worktreeAt } from "../../core/worktree.ts";
import type { SessionKeeper } from "../../session/keeper.ts";
import { moveConversation } from "../worktrees/state.ts";
import type { PlanMode } from "./plan-mode.ts";
import { type Plan, listPlans, readPlan, savePlan } from "./saved-plans.ts";

const WORDS = ["on", "off", "exit", "clear", "list", "show", "use"];
/** A sentence that merely starts with one of these words is the text of a plan. */
const WITH_NAME = /^(show|use)(?:\s+(\S+|[^\n]*\.md))?$/i;

const NEXT_STEPS: Choice<"changes" | "fresh" | "here" | "keep">[] = [
  { value: "changes", label: "Suggest changes", hint: "in plan mode" },
  { value: "fresh", label: "Fresh session", hint: "carry it out with nothing else in the context" },
  { value: "here", label: "This session", hint: "carry it out here" },
  { value: "keep", label: "Keep it for later" },
];

export function planCommand(host: Host, mode: PlanMode, sessions: SessionKeeper): SlashCommand {
  const { projectRoot } = host;

  async function offer({ path, text }: Plan) {
    const saved = `The plan is in ${path}.`;
    const step = await host.person.choose(`${saved} What next?`, NEXT_STEPS, { lastIsSafe: true });
    if (step === undefined || step === "keep") {
      return saved;
    }
    if (step === "changes") {
      mode.enter();
      return { prompt: `Check this plan against the project, and suggest changes:\n\n${text}` };
    }
    if (step === "fresh") {
      await startInSameFolder(host, sessions);
    }
    mode.end({ path });
    return { prompt: `Carry out this plan:\n\n${text}` };
  }

  return {
    name: "plan",
    usage: "[on|off|exit|clear|list|show|use|TEXT]",
    summary: "Plan without changing anything, or manage saved plans",
    async run(argument) {
      const [, verb, name = ""] = WITH_NAME.exec(argument) ?? [];
      if (verb === undefined) {
        return runWord(projectRoot, mode, argument.toLowerCase()) ?? offer(savePlan(projectRoot, argument));
      }
      const plan = readPlan(projectRoot, name);
      return verb.toLowerCase() === "show" ? plan.text : offer(plan);
    },
  };
}

/** Undefined if `word` is the text of a plan. */
function runWord(projectRoot: string, mode: PlanMode, word: string): string | undefined {
  switch (word) {
    case "":
    case "on":
      mode.enter();
      return "Plan mode is on: the model can read, but not edit or run commands. /plan off ends it.";
    case "off":
    case "exit":
      mode.end(mode.approved);
      return "Plan mode is off.";
    case "clear":
      mode.end(undefined);
      return "Plan mode is off, and no plan is in force. Saved plans are kept.";
    case "list":
      return listPlans(projectRoot).join("\n") || "There are no saved plans.";
  }
  // One word is no plan.
  if (!/^[\w?-]{1,20}$/.test(word)) {
    return undefined;
  }
  const meant = nearestWord(word, WORDS);
  const advice = meant ? `Did you mean /plan ${meant}?` : `Give ${WORDS.join(", ")}, or the text of a plan.`;
  throw new UsageError(`/plan ${word} is not a command. ${advice}`);
}

/** A new session begins where the run did, but a plan made in a worktree is meant for that worktree. */
async function startInSameFolder(host: Host, sessions: SessionKeeper): Promise<void> {
  const folder = host.folder();
  await sessions.startNew();
  if (host.folder() !== folder) {
    moveConversation(host.conversation(), worktreeAt(folder));
  }
}
