import { resultTokenLimit } from "../../agent/cap.ts";
import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import { MAIN_LANE } from "../../core/engine.ts";
import { Failure } from "../../core/failure.ts";
import { estimateTokens, headWithin, plural } from "../../core/text.ts";
import type { Turn } from "../../core/turn.ts";
import { SecretMasker } from "../../platform/secrets.ts";
import { bashStatusTool, bashStopTool, bashTool } from "./bash.ts";
import { GpuYield } from "./gpu-yield.ts";
import { type Job, JobTable, checkCommand } from "./job.ts";
import { jobLine, recordRunning, reportLost } from "./lost-jobs.ts";
import { listJobs, reportJob, shortLabel } from "./report.ts";
import { runPythonTool } from "./run-python.ts";

const SUSPEND_TEXT = "If a command needs the GPU, call bash with suspend_model: true.";
const NOTIFY_TEXT = "Do not poll a running job: end your turn, and you will be told when it exits.";

export interface Shell extends Feature {
  jobs: JobTable;
  /** Runs input that starts with `!`. */
  runTyped(text: string, signal: AbortSignal): Promise<void>;
}

export function shellFeature(host: Host): Shell {
  const { settings } = host;
  const jobs = new JobTable({
    home: host.home,
    limits: () => ({ jobs: settings["tools.maxJobs"], outputBytes: settings["tools.jobOutputBytes"] }),
    onEnd(job) {
      if (unannounced(MAIN_LANE).includes(job)) {
        host.wake();
      }
    },
  });
  const gpu = new GpuYield(host, jobs);
  /** The jobs that have ended behind an agent's back. */
  const unannounced = (lane: string): Job[] =>
    jobs
      .all()
      .filter(
        (job) => settings["tools.bashNotify"] && job.request.lane === lane && job.awaited && !job.running,
      );
  const noteRunning = ({ conversation, lane }: Turn) =>
    recordRunning(
      conversation,
      jobs.all().filter((job) => job.request.lane === lane && job.awaited),
    );
  return {
    jobs,
    runTyped: (text, signal) => runTyped(host, jobs, gpu, text, signal),
    stage: "gpu yield",
    tools: [
      bashTool(host, jobs),
      bashStatusTool(host, jobs),
      bashStopTool(host, jobs),
      ...(settings["tools.runPython"] ? [runPythonTool(host, jobs)] : []),
    ],
    commands: [
      {
        name: "jobs",
        summary: "List running and recent commands",
        immediate: true,
        run: async () => listJobs(jobs.all()),
      },
    ],
    get systemText() {
      const lines = [gpu.hasModel && SUSPEND_TEXT, settings["tools.bashNotify"] && NOTIFY_TEXT];
      return lines.filter(Boolean).join("\n");
    },
    status() {
      const { length } = jobs.running();
      return length > 0 ? `⧗ ${plural(length, "job")}` : undefined;
    },
    survivesCompaction() {
      const running = jobs
        .running()
        .filter(({ request }) => !request.typed)
        .map(jobLine);
      return running.length > 0 ? `Jobs still running:\n${running.join("\n")}` : undefined;
    },
    pendingWakeUps: () => unannounced(MAIN_LANE).length,
    async beforeTurn({ conversation, lane, signal }) {
      reportLost(conversation, jobs.all());
      // A subagent's signal fires when its turn ends, after which nobody would look after its jobs.
      if (lane !== MAIN_LANE) {
        signal.addEventListener("abort", () => void jobs.stopAll(lane), { once: true });
      }
    },
    async beforeStep(turn) {
      await announce(host, unannounced(turn.lane), turn);
      noteRunning(turn);
    },
    aroundCall: (call, next, turn) => gpu.aroundCall(call, next, turn).finally(() => noteRunning(turn)),
    close() {
      // First, or stopping a command that has the GPU would reload the model.
      gpu.close();
      return jobs.close();
    },
  };
}

/** One step's announcements together take no more room than one result. */
async function announce(host: Host, finished: Job[], { conversation, emit }: Turn): Promise<void> {
  const tokens = resultTokenLimit(host.engines.info?.contextWindow ?? Infinity) / finished.length;
  for (const job of finished) {
    const { text } = await reportJob(job, host.sandbox, { tokens });
    conversation.append({ type: "note", text: `[BACKGROUND JOB NOTIFICATION]\n${text}` });
    emit({ type: "notice", text: `Job ${job.id} ended with status ${job.exitStatus}: ${shortLabel(job)}` });
  }
}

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
  const job = await gpu.runTyped(() => runShown(host, jobs, command, signal), signal);
  reportEnd(host, job);
  if (recorded) {
    await record(host, job);
  }
}

async function runShown(host: Host, jobs: JobTable, command: string, signal: AbortSignal): Promise<Job> {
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
  const command = await new SecretMasker(process.env).maskFragment(job.request.label);
  const opening = `The user ran this command:\n${headWithin(command, room / 4)}\n`;
  const tokens = room - estimateTokens(opening);
  const { text } = await reportJob(job, host.sandbox, { tokens, fromStart: true });
  host.conversation().append({ type: "note", text: (opening + text).toWellFormed() });
}
