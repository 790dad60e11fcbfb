// Jobs end with plank, and a conversation outlives it. The model must not go on believing that they run.
import { z } from "zod";
import type { Conversation } from "../../core/conversation.ts";
import type { Job } from "./job.ts";
import { shortLabel } from "./report.ts";

const STATE_KEY = "jobs.running";

/** Each run counts its jobs from 1, so a job is known by its output file. */
const storedJobs = z.array(z.object({ file: z.string(), line: z.string() }));

export function jobLine(job: Job): string {
  return `job=${job.id} ${shortLabel(job)}`;
}

/** Notes the jobs that the model last saw running. */
export function recordRunning(conversation: Conversation, jobs: Job[]): void {
  const running = jobs.map((job) => ({ file: job.output.file.path, line: jobLine(job) }));
  if (!Bun.deepEquals(conversation.state(STATE_KEY) ?? [], running)) {
    conversation.setState(STATE_KEY, running);
  }
}

/** Tells the model of those that are not among the `present` jobs of this run. */
export function reportLost(conversation: Conversation, present: Job[]): void {
  const stored = storedJobs.safeParse(conversation.state(STATE_KEY)).data ?? [];
  const lost = stored.filter(({ file }) => !present.some((job) => job.output.file.path === file));
  if (lost.length > 0) {
    const opening =
      "These jobs are no longer running, and their output is gone. Start one again if it is needed:";
    conversation.append({ type: "note", text: [opening, ...lost.map(({ line }) => line)].join("\n") });
    conversation.setState(
      STATE_KEY,
      stored.filter((job) => !lost.includes(job)),
    );
  }
}
