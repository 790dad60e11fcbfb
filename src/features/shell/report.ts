import type { Sandbox } from "../../core/sandbox.ts";
import { estimateTokens, headWithin, plural } from "../../core/text.ts";
import type { JobState, ToolContext, ToolOutput } from "../../core/tool.ts";
import { MASK, MASK_NOTICE } from "../../platform/secrets.ts";
import type { Job } from "./job.ts";
import { findFailedTests } from "./test-run.ts";

/** Room for lines that are added later: the sandbox's, and those about the GPU. */
const RESERVED_TOKENS = 120;
const FEWEST_TOKENS = 40;
const LISTED_FINISHED = 10;
/** However much a command writes, the screen is told this often and no more. */
const PROGRESS_MS = 200;

interface ReportOptions {
  tokens: number;
  /** A tighter limit for the output alone. */
  outputTokens?: number;
  /** The call that started the job is done once the command is, even if other processes run on. */
  fromStart?: boolean;
  remark?: string;
}

/** What the model is told about a job: a line of fields, the output it has not seen, and any remarks. */
export async function reportJob(
  job: Job,
  sandbox: Sandbox,
  { tokens, outputTokens = Infinity, fromStart = false, remark }: ReportOptions,
): Promise<ToolOutput> {
  const done = !job.running || (fromStart && job.exitStatus !== undefined);
  const status = done ? `status=done exit_status=${job.exitStatus}` : "status=running";
  const heading = `job=${job.id} ${status} output_file=${job.output.file.path}`;
  const ok = !done || job.exitStatus === 0;
  const remarks = [...remarksOn(job, fromStart), ...(remark ? [remark] : [])];
  job.awaited = job.running && !job.request.typed;
  const room = tokens - estimateTokens([heading, ...remarks].join("\n")) - RESERVED_TOKENS;
  const output = (
    await job.output.view(Math.max(Math.min(room, outputTokens), FEWEST_TOKENS), done)
  ).trimEnd();
  const body = output || (done ? "(no output)" : "(no new output)");
  const denial = job.request.typed ? undefined : sandbox.explainDenial(output, job.request.cwd);
  const masked = output.includes(MASK) && MASK_NOTICE;
  const text = [heading, body, masked, denial?.text, ...remarks].filter(Boolean).join("\n");
  const exitStatus = done ? job.exitStatus : undefined;
  const state = { ...(await stateOf(job)), failedTests: ok ? undefined : findFailedTests(output) };
  return { ok, text, running: !done, exitStatus, denial, job: state, warnings: problemsOf(job) };
}

/** Shows the user how the job goes for as long as a call is `waiting` for it. */
export async function watchJob(
  job: Job,
  { turn, callId }: ToolContext,
  waiting: Promise<void>,
): Promise<void> {
  let shown: Promise<void> | undefined;
  const show = async () => turn.emit({ type: "tool_progress", id: callId, job: await stateOf(job) });
  // A fault in reading the output is the job's own, and its report tells of it.
  const timer = setInterval(() => (shown = show().catch(() => {})), PROGRESS_MS);
  await waiting.finally(() => clearInterval(timer));
  await shown;
}

async function stateOf(job: Job): Promise<JobState> {
  const { id, elapsedSeconds: seconds, running: alive, stopReason, output } = job;
  return { id, seconds, alive, stopReason, outputFile: output.file.path, ...(await output.glance()) };
}

function remarksOn(job: Job, fromStart: boolean): string[] {
  const remark = job.running ? runningRemark(job, fromStart) : stopRemark(job);
  return [...(remark === undefined ? [] : [remark]), ...problemsOf(job)];
}

function problemsOf(job: Job): string[] {
  const { problem } = job.output.file;
  return [
    job.problem && `The job failed: ${job.problem}.`,
    problem && `The output file is incomplete: ${problem}.`,
  ].filter((remark) => remark !== undefined);
}

function runningRemark(job: Job, fromStart: boolean): string | undefined {
  const { timeoutSeconds } = job.request;
  const limit = timeoutSeconds === undefined ? "" : ` It is stopped after ${timeoutSeconds} s.`;
  const advice = fromStart
    ? ` Call bash_status (job, refresh_sec) to wait or bash_stop (job) to end it.${limit}`
    : "";
  if (job.exitStatus !== undefined) {
    return `The command has exited; what it started runs on as job ${job.id}.${advice}`;
  }
  return advice.trim() || undefined;
}

function stopRemark({ stopReason, request }: Job): string | undefined {
  const remarks = {
    timeout: `Timed out after ${request.timeoutSeconds} s; all its processes were stopped.`,
    interrupt: "Interrupted by the user.",
    stop: "Stopped.",
  };
  return stopReason && remarks[stopReason];
}

/** A table of the running jobs and the latest finished ones. */
export function listJobs(jobs: Job[]): string {
  const older = new Set(jobs.filter((job) => !job.running).slice(0, -LISTED_FINISHED));
  const listed = jobs.filter((job) => !older.has(job));
  if (listed.length === 0) {
    return "No jobs.";
  }
  const rows = [["job", "pid", "elapsed", "state", "output file", "command"], ...listed.map(rowOf)];
  const widthOf = (column: number) => Math.max(...rows.map((row) => row[column]?.length ?? 0));
  const lines = rows.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widthOf(column)))
      .join("  ")
      .trimEnd(),
  );
  return [...lines, ...(older.size > 0 ? [`and ${plural(older.size, "older job")}`] : [])].join("\n");
}

function rowOf(job: Job): string[] {
  const state = job.running ? "running" : `done (${job.exitStatus})`;
  const elapsed = formatElapsed(Math.floor(job.elapsedSeconds));
  return [String(job.id), String(job.pid ?? "-"), elapsed, state, job.output.file.path, shortLabel(job)];
}

export function shortLabel({ request: { label } }: Job): string {
  const opening = headWithin(label, 20);
  return opening.replaceAll(/[\s\p{Cc}]+/gu, " ") + (opening === label ? "" : "…");
}

function formatElapsed(seconds: number): string {
  const minutes = Math.floor(seconds / 60);
  return minutes === 0 ? `${seconds}s` : `${minutes}m${String(seconds % 60).padStart(2, "0")}s`;
}
