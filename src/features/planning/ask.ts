import { z } from "zod";
import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import { Failure } from "../../core/failure.ts";
import { isJsonObject } from "../../core/json.ts";
import type { Choice, Person } from "../../core/person.ts";
import { type Tool, declareTool, defineTool } from "../../core/tool.ts";
import type { Turn } from "../../core/turn.ts";

const ASK = declareTool("ask", {
  routine: true,
  aliases: "ask_user ask_user_question ask_followup_question question",
  keepsResult: true,
  translate: (key, value) =>
    key === "questions" && Array.isArray(value) && value.length === 1 && isJsonObject(value[0])
      ? value[0]
      : undefined,
});

const LEAST_OPTIONS = 2;
const CHAT: Choice<string> = { value: "", label: "Chat about this", hint: "answer in your own words" };
const DECIDE = "Choose the most reasonable option yourself, and say which in your answer.";

const label = z.string().trim().min(1).max(200);
const args = z.object({
  question: z.string().trim().min(1).max(2000),
  header: z.string().trim().max(100).optional().describe("A word or two"),
  options: z.array(z.union([label, z.object({ label, description: z.string().max(500).optional() })])),
  multi: z.boolean().optional().describe("Several may be chosen"),
});

/** The turns that end after this step, each with the reason for refusing the step's other calls. */
const handedOver = new WeakMap<Turn, string>();

/** Lets a tool give the word to the user, whose next prompt is then the answer. That works in every UI. */
export function handOver(turn: Turn, reason: string): void {
  handedOver.set(turn, reason);
}

export const handOverStage: Feature = {
  stage: "hand-over",
  async aroundCall(call, next, turn) {
    const reason = handedOver.get(turn);
    if (reason !== undefined) {
      throw new Failure(`${reason}, so this call was not run.`);
    }
    return next(call);
  },
  afterStep: async (_reply, turn) => (handedOver.has(turn) ? { end: "done" } : undefined),
};

export function askTool({ person, settings }: Host): Tool {
  return defineTool({
    name: ASK,
    description: "Ask the user a multiple-choice question, when a wrong guess would waste work.",
    args,
    example: { question: "Which database?", options: ["SQLite", "Postgres"] },
    works: () => person.present,
    effects: () => [],
    async run({ question, header, options, multi }, { turn }) {
      const choices = [...toChoices(options, settings["ask.maxOptions"]), CHAT];
      if (!person.present || turn.subagent !== undefined) {
        return { text: `Nobody is here to answer, so the question is declined. ${DECIDE}` };
      }
      const text = header ? `${header}: ${question}` : question;
      const chosen = multi ? await several(person, text, choices) : await one(person, text, choices);
      const answers = chosen.filter((value) => value !== CHAT.value);
      const answer = answers.length > 0 ? `The user chose: ${answers.join("; ")}` : "";
      if (!chosen.includes(CHAT.value)) {
        return { text: answer || "The user declined to answer." };
      }
      handOver(turn, "the user wants to talk first");
      turn.emit({ type: "notice", text: "Type what you want to say." });
      return { text: `The user wants to talk this over; their message follows. ${answer}`.trim() };
    },
  });
}

function toChoices(options: z.output<typeof args>["options"], most: number): Choice<string>[] {
  const choices = options
    .map((option) => (typeof option === "string" ? { label: option } : option))
    .map((option) => ({ value: option.label, label: option.label, hint: option.description }));
  if (choices.length < LEAST_OPTIONS || choices.length > most) {
    throw new Failure(
      `a question needs ${LEAST_OPTIONS} to ${most} options, and this has ${choices.length}.`,
    );
  }
  if (new Set(choices.map(({ value }) => value)).size < choices.length) {
    throw new Failure("two options have the same label. Make each one different.");
  }
  return choices;
}

async function one(person: Person, question: string, choices: Choice<string>[]): Promise<string[]> {
  const chosen = await person.choose(question, choices, { lastIsSafe: true });
  return chosen === undefined ? [] : [chosen];
}

/** An editor offers one choice at a time, so it is asked until the user declines to add another. */
async function several(person: Person, question: string, choices: Choice<string>[]): Promise<string[]> {
  if (person.chooseSeveral !== undefined) {
    return person.chooseSeveral(question, choices);
  }
  const chosen: string[] = [];
  while (!chosen.includes(CHAT.value) && chosen.length < choices.length - 1) {
    const rest = choices.filter(({ value }) => !chosen.includes(value));
    const [next] = await one(person, chosen.length === 0 ? question : `${question}\nAnother?`, rest);
    if (next === undefined) {
      break;
    }
    chosen.push(next);
  }
  return chosen;
}
