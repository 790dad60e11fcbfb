import type { Conversation } from "../../core/conversation.ts";
import type { Emit } from "../../core/events.ts";
import { Failure } from "../../core/failure.ts";
import { estimateTokens, headWithin } from "../../core/text.ts";
import { SecretMasker } from "../../platform/secrets.ts";
import { type JobTable, checkCommand, shellArguments } from "./job-table.ts";
import type { Job } from "./job.ts";
import { reportJob } from "./report.ts";

export interface TypedCommandParts {
  jobs: JobTable;
  cwd: string;
  emit: Emit;
  conversation: () => Pick<Conversation, "append">;
  resultTokens: () => number;
  /** Calls `run`, and once more without the model if the command asks for the GPU. Returns the run that counts. */
  sharingGpu: (run: () => Promise<Job>, signal: AbortSignal) => Promise<Job>;
}

/** `!command` shows its output and records it for the model, and `!!command` only shows it. Neither is confined. */
export async function runTyped(parts: TypedCommandParts, text: string, signal: AbortSignal): Promise<void> {
  const recorded = !text.startsWith("!!");
  const command = text.slice(recorded ? 1 : 2).trim();
  if (command === "") {
    throw new Failure(
      "Type a command after ! to share its output with the model, or after !! to keep it private.",
    );
  }
  checkCommand(command);
  const job = await parts.sharingGpu(() => run(parts, command, signal), signal);
  reportEnd(parts.emit, job);
  if (recorded) {
    await record(parts, job);
  }
}

async function run(
  { jobs, cwd, emit }: TypedCommandParts,
  command: string,
  signal: AbortSignal,
): Promise<Job> {
  let shown = true;
  let atLineStart = true;
  const onText = (text: string) => {
    // What the command leaves running would otherwise write over the prompt.
    if (shown) {
      emit({ type: "output", text });
      atLineStart = text.endsWith("\n");
    }
  };
  const job = jobs.start({ argv: shellArguments(command, jobs), label: command, cwd, typed: true, onText });
  await job.attend(undefined, signal);
  if (!atLineStart) {
    onText("\n");
  }
  shown = false;
  return job;
}

function reportEnd(emit: Emit, job: Job): void {
  if (job.problem !== undefined) {
    emit({ type: "notice", level: "error", text: `The command failed: ${job.problem}.` });
  } else if (job.exitStatus !== 0) {
    emit({ type: "notice", text: `Exit status ${job.exitStatus}.` });
  }
  if (job.running) {
    emit({ type: "notice", text: `What it started runs on as job ${job.id}; see /jobs.` });
  }
}

async function record({ conversation, resultTokens }: TypedCommandParts, job: Job): Promise<void> {
  const command = await new SecretMasker(process.env).maskFragment(job.label);
  const opening = `The user ran this command:\n${headWithin(command, resultTokens() / 4)}\n`;
  const { text } = await reportJob(job, {
    tokens: resultTokens() - estimateTokens(opening),
    fromStart: true,
  });
  conversation().append({ type: "note", text: (opening + text).toWellFormed() });
}
