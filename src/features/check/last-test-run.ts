import type { Conversation } from "../../core/conversation.ts";
import { flatLine, headWithin } from "../../core/text.ts";
import type { ToolOutput } from "../../core/tool.ts";
import { latestStep } from "../undo/history.ts";
import { runsTests } from "./test-signs.ts";

const COMMAND_TOKENS = 30;

/** With no check, the model's own last test run in a turn is all that there is to go by. */
export class LastTestRun {
  readonly #conversation: Conversation;
  #run: { command: string; job: number; end?: { status: number; step: string | null } } | undefined;

  constructor(conversation: Conversation) {
    this.#conversation = conversation;
  }

  /** A long run is started by one call, and its end is reported by another. */
  observe(command: unknown, { job, exitStatus }: ToolOutput): void {
    if (job !== undefined && typeof command === "string" && runsTests(command)) {
      this.#run = { command, job: job.id };
    }
    if (this.#run !== undefined && this.#run.job === job?.id && exitStatus !== undefined) {
      this.#run.end ??= { status: exitStatus, step: latestStep(this.#conversation) };
    }
  }

  /** Undefined if it passed on the files as they are, or there was none. */
  warning(): string | undefined {
    const { command = "", end } = this.#run ?? {};
    const shown = headWithin(flatLine(command), COMMAND_TOKENS);
    const isStale = end?.step !== latestStep(this.#conversation);
    if (end === undefined || end.status === 0) {
      return end && isStale ? `Files changed after the last test run, \`${shown}\`.` : undefined;
    }
    return `The last test run, \`${shown}\`, failed${isStale ? ", and files changed after it" : ""}.`;
  }
}
