import { resultTokenLimit } from "../../agent/cap.ts";
import type { Host } from "../../agent/host.ts";
import { Failure } from "../../core/failure.ts";
import { estimateTokens, headWithin } from "../../core/text.ts";
import { SecretMasker } from "../../platform/secrets.ts";
import type { GpuYield } from "./gpu-yield.ts";
import { type JobTable, checkCommand } from "./job-table.ts";
import type { Job } from "./job.ts";
import { reportJob } from "./report.ts";

/** `!command` shows its output and records it for the model, and `!!command` only shows it. Neither is confined. */
export async function runTyped(
  host: Host,
  jobs: JobTable,
  gpu: GpuYield,
  text: string,
  signal: AbortSignal,
): Promise<void> {
  const recorded = !text.startsWith("!!");
  const command = text.slice(recorded ? 1 : 2).trim();
  if (command === "") {
    throw new Failure(
      "Type a command after ! to share its output with the model, or after !! to keep it private.",
    );
  }
  checkCommand(command);
  const job = await gpu.runTyped(() => run(host, jobs, command, signal), signal);
  reportEnd(host, job);
  if (recorded) {
    await record(host, job);
  }
}

async function run(host: Host, jobs: JobTable, command: string, signal: AbortSignal): Promise<Job> {
  let shown = true;
  let atLineStart = true;
  const onText = (text: string) => {
    // What the command leaves running would otherwise write over the prompt.
    if (shown) {
      host.emit({ type: "output", text });
      atLineStart = text.endsWith("\n");
    }
  };
  const argv = jobs.shellArguments(command);
  const job = jobs.start({ argv, label: command, cwd: host.folder(), typed: true, onText });
  await job.attend(undefined, signal);
  if (!atLineStart) {
    onText("\n");
  }
  shown = false;
  return job;
}

function reportEnd({ emit }: Host, job: Job): void {
  if (job.problem !== undefined) {
    emit({ type: "notice", level: "error", text: `The command failed: ${job.problem}.` });
  } else if (job.exitStatus !== 0) {
    emit({ type: "notice", text: `Exit status ${job.exitStatus}.` });
  }
  if (job.running) {
    emit({ type: "notice", text: `What it started runs on as job ${job.id}; see /jobs.` });
  }
}

async function record(host: Host, job: Job): Promise<void> {
  const room = resultTokenLimit(host.engines.info?.contextWindow ?? Infinity);
  const command = await new SecretMasker(process.env).maskFragment(job.label);
  const opening = `The user ran this command:\n${headWithin(command, room / 4)}\n`;
  const tokens = room - estimateTokens(opening);
  const { text } = await reportJob(job, host.sandbox, { tokens, fromStart: true });
  host.conversation().append({ type: "note", text: (opening + text).toWellFormed() });
}
