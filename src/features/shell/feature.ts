import { resultTokenLimit } from "../../agent/cap.ts";
import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import { MAIN_LANE } from "../../core/engine.ts";
import type { Sandbox } from "../../core/sandbox.ts";
import { plural } from "../../core/text.ts";
import { type RunControl, bashStatusTool, bashStopTool, bashTool } from "./bash.ts";
import { GpuLender, gpuYieldFeature } from "./gpu-yield.ts";
import { JobTable } from "./job-table.ts";
import type { Job } from "./job.ts";
import notifyText from "./notify.md" with { type: "text" };
import { listJobs, reportJob, shortLabel } from "./report.ts";
import { runPythonTool } from "./run-python.ts";
import { type TypedCommandParts, runTyped } from "./typed-commands.ts";

export interface Shell {
  features: Feature[];
  jobs: JobTable;
  /** Runs input that starts with `!`. */
  runTyped(text: string, signal: AbortSignal): Promise<void>;
}

export function wireShell(host: Host): Shell {
  const { settings, engines, sandbox, emit } = host;
  const notifies = () => settings["tools.bashNotify"];
  const resultTokens = () => resultTokenLimit(engines.info?.contextWindow ?? Infinity);
  const jobs = new JobTable({
    home: host.home,
    limits: () => ({ jobs: settings["tools.maxJobs"], outputBytes: settings["tools.jobOutputBytes"] }),
    onEnd(job) {
      if (job.awaited && job.lane === MAIN_LANE && notifies()) {
        host.wake();
      }
    },
  });
  const lender = new GpuLender({
    release: () => engines.engine.release && (() => engines.vacate()),
    reload: (signal) => engines.reoccupy(signal),
    emit,
  });

  const shell = { jobs, sandbox, defaultTimeoutSeconds: () => settings["tools.bashTimeoutSec"] };
  const python = settings["tools.runPython"];
  const bash = (control?: RunControl) => bashTool(shell, { local: lender.hasModel, python, control });
  const features: Feature[] = [
    {
      tools: [bash(), bashStatusTool(shell), bashStopTool(shell), ...(python ? [runPythonTool(shell)] : [])],
    },
    // It closes before the jobs do, or stopping a command that has the GPU would reload the model.
    gpuYieldFeature(lender, bash),
    jobsFeature({
      jobs,
      notifies,
      resultTokens,
      explainDenial: (output, cwd) => sandbox.explainDenial(output, cwd),
    }),
  ];
  const typed = (): TypedCommandParts => ({
    jobs,
    cwd: host.folder(),
    emit,
    conversation: () => host.conversation(),
    resultTokens,
    sharingGpu: (run, signal) => lender.runTyped(run, signal),
  });
  return { features, jobs, runTyped: (text, signal) => runTyped(typed(), text, signal) };
}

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
