import { z } from "zod";
import { Failure } from "../../core/failure.ts";
import { type Tool, defineTool } from "../../core/tool.ts";
import { waitFor } from "../../core/waiting.ts";
import type { Job } from "./jobs/job.ts";
import { type Shell, findJob, modelsJobs, observe } from "./shell.ts";

export function bashStopTool(shell: Shell): Tool {
  return defineTool({
    name: "bash_stop",
    description: "Stop a background job and kill all its processes.",
    args: z.object({ job: z.int().optional(), refresh_sec: z.number().min(0).optional() }),
    example: { job: 1 },
    // It changes the machine as the command would, so plan mode and approvals treat it as that.
    effects: ({ job }) => [{ kind: "execute", command: `kill %${job ?? ""}` }],
    async run({ job: id, refresh_sec: seconds }, { signal, resultTokens }) {
      const job = id === undefined ? onlyRunningJob(shell) : findJob(shell, id);
      job.awaited = false;
      await waitFor(job.stop("stop"), seconds || undefined, signal);
      return { ...(await observe(shell, job, { tokens: resultTokens })), ok: true };
    },
  });
}

function onlyRunningJob(shell: Shell): Job {
  const running = modelsJobs(shell).filter((job) => job.running);
  const [only] = running;
  if (only === undefined) {
    throw new Failure("no job is running.");
  }
  if (running.length > 1) {
    throw new Failure(`say which job to stop: ${running.map((job) => job.id).join(", ")}.`);
  }
  return only;
}
