import type { Feature } from "../../agent/feature.ts";
import { MAIN_LANE } from "../../core/engine.ts";
import type { Sandbox } from "../../core/sandbox.ts";
import { plural } from "../../core/text.ts";
import type { Job } from "./jobs/job.ts";
import { listJobs, reportJob, shortLabel } from "./jobs/report.ts";
import type { JobTable } from "./jobs/table.ts";
import notifyText from "./notify.md" with { type: "text" };

export interface JobsParts {
  jobs: JobTable;
  notifies(): boolean;
  /** The most tokens that one step's announcements may take together. */
  resultTokens(): number;
  explainDenial: Sandbox["explainDenial"];
}

/** Shows the jobs to the user, tells the model of those that end behind its back, and stops them at exit. */
export function jobsFeature(parts: JobsParts): Feature {
  const { jobs, explainDenial } = parts;
  const unannounced = (lane: string): Job[] =>
    parts.notifies() ? jobs.all().filter((job) => job.lane === lane && job.awaited && !job.running) : [];
  return {
    get systemText() {
      return parts.notifies() ? notifyText : undefined;
    },
    commands: [
      {
        name: "jobs",
        summary: "List running and recent commands",
        immediate: true,
        run: async () => listJobs(jobs.all()),
      },
    ],
    status() {
      const { length } = jobs.running();
      return length > 0 ? `⧗ ${plural(length, "job")}` : undefined;
    },
    survivesCompaction() {
      const running = jobs.running().map((job) => `job=${job.id} ${shortLabel(job)}`);
      return running.length > 0 ? `Jobs still running:\n${running.join("\n")}` : undefined;
    },
    pendingWakeUps: () => unannounced(MAIN_LANE).length,
    async beforeTurn({ lane, signal }) {
      if (lane !== MAIN_LANE) {
        signal.addEventListener("abort", () => stopJobsOf(jobs, lane), { once: true });
      }
    },
    async beforeStep({ conversation, lane, emit }) {
      const finished = unannounced(lane);
      for (const job of finished) {
        const { text } = await reportJob(job, {
          tokens: parts.resultTokens() / finished.length,
          explainDenial,
        });
        conversation.append({ type: "note", text: `[BACKGROUND JOB NOTIFICATION]\n${text}` });
        emit({
          type: "notice",
          text: `Job ${job.id} ended with status ${job.exitStatus}: ${shortLabel(job)}`,
        });
      }
    },
    close: () => jobs.close(),
  };
}

/** A subagent's signal fires when its turn ends, after which nobody would look after its jobs. */
function stopJobsOf(jobs: JobTable, lane: string): void {
  for (const job of jobs.all().filter((each) => each.lane === lane)) {
    job.awaited = false;
    void job.stop("stop");
  }
}
