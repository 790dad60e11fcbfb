import { UsageError } from "../../core/failure.ts";
import type { Choice } from "../../core/person.ts";
import { nearestWord } from "../../core/text.ts";
import type { SlashCommand } from "../../core/turn.ts";
import type { PlanParts } from "./plan-tools.ts";
import type { Plan } from "./saved-plans.ts";

const WORDS = ["on", "off", "exit", "clear", "list", "show", "use"];
/** A sentence that merely starts with one of these words is the text of a plan. */
const WITH_NAME = /^(show|use)(?:\s+(\S+|[^\n]*\.md))?$/i;

const NEXT_STEPS: Choice<"changes" | "fresh" | "here" | "keep">[] = [
  { value: "changes", label: "Suggest changes", hint: "in plan mode" },
  { value: "fresh", label: "Fresh session", hint: "carry it out with nothing else in the context" },
  { value: "here", label: "This session", hint: "carry it out here" },
  { value: "keep", label: "Keep it for later" },
];

type Answer = Awaited<ReturnType<SlashCommand["run"]>>;

export function planCommand(parts: PlanParts): SlashCommand {
  return {
    name: "plan",
    usage: "[on|off|exit|clear|list|show|use|TEXT]",
    summary: "Plan without changing anything, or manage saved plans",
    async run(argument, signal) {
      const [, verb, name = ""] = WITH_NAME.exec(argument) ?? [];
      if (verb === undefined) {
        return runWord(parts, argument.toLowerCase()) ?? offer(parts, parts.folder.save(argument), signal);
      }
      const plan = parts.folder.read(name);
      return verb.toLowerCase() === "show" ? plan.text : offer(parts, plan, signal);
    },
  };
}

/** Undefined if `word` is the text of a plan. */
function runWord({ mode, folder }: PlanParts, word: string): string | undefined {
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
      return folder.list().join("\n") || "There are no saved plans.";
    default:
      return refuseTypo(word);
  }
}

/** One word is no plan. */
function refuseTypo(word: string): undefined {
  if (!/^[\w?-]{1,20}$/.test(word)) {
    return undefined;
  }
  const meant = nearestWord(word, WORDS);
  const advice = meant ? `Did you mean /plan ${meant}?` : `Give ${WORDS.join(", ")}, or the text of a plan.`;
  throw new UsageError(`/plan ${word} is not a command. ${advice}`);
}

async function offer(parts: PlanParts, { path, text }: Plan, signal: AbortSignal): Promise<Answer> {
  const saved = `The plan is in ${path}.`;
  const step = await parts.person.choose(`${saved} What next?`, NEXT_STEPS, { lastIsSafe: true });
  if (step === undefined || step === "keep") {
    return saved;
  }
  if (step === "changes") {
    parts.mode.enter();
    return { prompt: `Check this plan against the project, and suggest changes:\n\n${text}` };
  }
  if (step === "fresh") {
    await parts.startNewSession(signal);
  }
  parts.mode.end({ path });
  return { prompt: `Carry out this plan:\n\n${text}` };
}
