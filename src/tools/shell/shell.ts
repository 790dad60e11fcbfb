import type { Sandbox } from "../../core/sandbox.ts";
import type { ToolOutput } from "../../core/tool.ts";
import type { Job } from "../../os/jobs/job.ts";
import { type ReportOptions, reportJob } from "../../os/jobs/report.ts";
import type { JobTable } from "../../os/jobs/table.ts";

/** What the shell tools share. */
export interface Shell {
  jobs: JobTable;
  sandbox: Sandbox;
  defaultTimeoutSeconds(): number;
}

export function observe({ sandbox }: Shell, job: Job, options: ReportOptions): Promise<ToolOutput> {
  return reportJob(job, { ...options, explainDenial: (output) => sandbox.explainDenial(output) });
}
