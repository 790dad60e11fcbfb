import type { Verdict } from "../../agent/feature.ts";
import type { AssistantMessage } from "../../core/conversation.ts";
import type { GenerationRequest } from "../../core/engine.ts";
import { type AnswerShape, checkAnswer } from "../../core/json-schema.ts";
import { plural } from "../../core/text.ts";
import type { Turn } from "../../core/turn.ts";

/** Sees that one turn of a subagent ends in a usable report. Once it has to ask, no tool runs. */
export class AnswerKeeper {
  textOnly = false;
  /** The answer as compact JSON, once it fits the schema. */
  validated: string | undefined;
  problem: string | undefined;
  /** Why the report may not be whole. */
  caveat: string | undefined;
  readonly #wanted: AnswerShape | undefined;
  readonly #mostSteps: number;
  readonly #mostRetries: number;
  #steps = 0;
  #retries = 0;
  #wasEmpty = false;

  constructor(wanted: AnswerShape | undefined, mostSteps: number, mostRetries: number) {
    this.#wanted = wanted;
    this.#mostSteps = mostSteps;
    this.#mostRetries = mostRetries;
  }

  /** The work, the report, and each retry. */
  get mostGenerations(): number {
    return this.#mostSteps + 2 + this.#mostRetries;
  }

  beforeStep({ conversation }: Turn): void {
    // Call recovery asks again after an empty reply before `judge` hears of it.
    const last = conversation.messages().findLast((message) => message.type === "assistant");
    this.textOnly ||=
      this.#steps > 0 && last?.stop === "done" && last.calls.length === 0 && !last.text.trim();
    if (this.#steps++ === this.#mostSteps && !this.textOnly) {
      this.textOnly = true;
      this.caveat = `It was stopped after ${plural(this.#mostSteps, "step")}, so the work may be unfinished.`;
      conversation.append({ type: "note", text: "You are out of steps. Report now, and say what is left." });
    }
  }

  adjust(request: GenerationRequest): GenerationRequest {
    return this.textOnly ? { ...request, toolChoice: "none", schema: this.#wanted?.schema } : request;
  }

  judge(reply: AssistantMessage): Verdict | undefined {
    if (reply.calls.length > 0 && !this.textOnly) {
      return undefined;
    }
    if (reply.calls.length > 0 || reply.text.trim() === "") {
      return this.#askForText();
    }
    if (this.#wanted === undefined) {
      this.caveat ??= reply.stop === "length" ? "The report was cut off by the length limit." : undefined;
      return undefined;
    }
    const { json, problem } = checkAnswer(reply, this.#wanted.validate);
    if (json !== undefined) {
      this.validated = json.replaceAll(/\s*\n\s*/g, " ");
      return undefined;
    }
    if (this.#retries++ >= this.#mostRetries) {
      return this.#giveUp(
        `no answer fitted result_schema in ${plural(this.#retries, "attempt")}: ${problem}`,
      );
    }
    this.textOnly = true;
    return { note: `That does not fit the schema: ${problem}. Reply with the corrected JSON alone.` };
  }

  #askForText(): Verdict {
    if (this.#wasEmpty) {
      return this.#giveUp("it gave no report, although asked twice");
    }
    this.#wasEmpty = true;
    this.textOnly = true;
    return { note: "You gave no report. Write it now as text, and call no tool." };
  }

  #giveUp(problem: string): Verdict {
    this.problem = problem;
    return { end: "error" };
  }
}
