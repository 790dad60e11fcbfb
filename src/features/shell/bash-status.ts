import { z } from "zod";
import { type Tool, defineTool } from "../../core/tool.ts";
import { waitFor } from "../../core/waiting.ts";
import { listJobs } from "./jobs/report.ts";
import { type Shell, findJob, modelsJobs, observe } from "./shell.ts";

const LONGEST_WAIT_SECONDS = 600;

export function bashStatusTool(shell: Shell): Tool {
  return defineTool({
    name: "bash_status",
    description:
      "Show a background job's status and new output, waiting up to refresh_sec for it to end. Without job, list the jobs.",
    polls: true,
    args: z.object({ job: z.int().optional(), refresh_sec: z.number().min(0).default(0) }),
    example: { job: 1, refresh_sec: 60 },
    effects: () => [],
    async run({ job: id, refresh_sec: seconds }, { signal, resultTokens }) {
      if (id === undefined) {
        return { text: listJobs(modelsJobs(shell)) };
      }
      const job = findJob(shell, id);
      // An interrupt ends only the wait: the user did not ask for a server to be stopped.
      await waitFor(job.ended, Math.min(seconds, LONGEST_WAIT_SECONDS), signal);
      return observe(shell, job, { tokens: resultTokens });
    },
  });
}
