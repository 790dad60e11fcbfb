import { Failure } from "../../core/failure.ts";
import type { Sandbox } from "../../core/sandbox.ts";
import type { ToolOutput } from "../../core/tool.ts";
import type { Job } from "./jobs/job.ts";
import { type ReportOptions, reportJob } from "./jobs/report.ts";
import type { JobTable } from "./jobs/table.ts";

/** What the shell tools share. */
export interface Shell {
  jobs: JobTable;
  sandbox: Sandbox;
  defaultTimeoutSeconds(): number;
}

export function observe({ sandbox }: Shell, job: Job, options: ReportOptions): Promise<ToolOutput> {
  return reportJob(job, { ...options, explainDenial: (output, cwd) => sandbox.explainDenial(output, cwd) });
}

/** The output of a `!!` command is for the user alone, and that of a `!` command is already recorded. */
export function modelsJobs({ jobs }: Shell): Job[] {
  return jobs.all().filter((job) => !job.typed);
}

export function findJob(shell: Shell, id: number): Job {
  const jobs = modelsJobs(shell);
  const job = jobs.find((candidate) => candidate.id === id);
  if (job === undefined) {
    const running = jobs.filter((candidate) => candidate.running).map((candidate) => candidate.id);
    const advice = running.length > 0 ? `Running jobs: ${running.join(", ")}.` : "No job is running.";
    throw new Failure(`there is no job ${id}. ${advice}`);
  }
  return job;
}
