// One run of the check, and the words for how it went.
import type { Host } from "../../agent/host.ts";
import type { CheckOutcome, Emit } from "../../core/events.ts";
import type { ToolOutput } from "../../core/tool.ts";
import type { Turn } from "../../core/turn.ts";
import { memoryConversation } from "../../session/memory.ts";
import { BASH } from "../shell/bash.ts";
import type { JobTable } from "../shell/job.ts";

/** What a shell exits with when it cannot execute a program, or cannot find it. */
const CANNOT_START = [126, 127];
/** The wait outlasts the time limit, so that the check never goes on as a job. */
const GRACE_SECONDS = 60;

export interface CheckResult {
  command: string;
  outcome: CheckOutcome;
  /** Completes the sentence "The check …". */
  verdict: string;
  /** Its output, for the model. */
  report: string;
  /** The end of its output. */
  tail: string;
}

/**
 * It is an ordinary `bash` call, so the gate, the sandbox, hooks and undo all apply. It has a turn of its own,
 * so that what watches the model's calls, as the loop guard does, does not count it. Undefined if interrupted.
 */
export async function runCheck(
  host: Host,
  jobs: JobTable,
  command: string,
  turn: Turn,
): Promise<CheckResult | undefined> {
  const seconds = host.settings["check.timeoutSec"];
  const id = `check_${crypto.randomUUID()}`;
  const args = { command, timeout_sec: seconds, refresh_sec: seconds + GRACE_SECONDS };
  let output: ToolOutput | undefined;
  const emit: Emit = (event) => {
    output = event.type === "tool_result" ? event : output;
    turn.emit(event.type === "tool_call" ? { ...event, isCheck: true } : event);
  };
  const conversation = memoryConversation(turn.conversation.prefix());
  const call = { id, name: BASH, arguments: JSON.stringify(args) };
  await host.agent.dispatch([call], { ...turn, conversation, emit });
  // A server that it leaves behind would take the port from its next run.
  await jobs.discard((job) => job.id === output?.job?.id);
  return output === undefined || turn.signal.aborted ? undefined : resultOf(command, output, seconds);
}

export function resultOf(command: string, output: ToolOutput, seconds: number): CheckResult {
  const [outcome, verdict] = judge(output, seconds);
  const { job, text } = output;
  const tail = job?.tail ?? "";
  // The name of the output's file only sends a model off to read what it has already.
  const isWhole = job?.cut === false && tail.trim() !== "" && text.trimEnd().endsWith(tail.trimEnd());
  return { command, outcome, verdict, report: isWhole ? tail : text, tail };
}

function judge({ exitStatus, job, error }: ToolOutput, seconds: number): [CheckOutcome, string] {
  if (job === undefined) {
    return ["refused", `was not run (${error?.reason.split(/\.(?: |$)/)[0] ?? "preview mode runs nothing"})`];
  }
  if (job.stopReason === "timeout" || exitStatus === undefined) {
    return ["timeout", `did not end within ${seconds} s (check.timeoutSec), and was stopped`];
  }
  if (CANNOT_START.includes(exitStatus)) {
    return ["missing", `could not start: a program is missing or not executable (exit status ${exitStatus})`];
  }
  return exitStatus === 0 ? ["passed", "passed"] : ["failed", `failed with exit status ${exitStatus}`];
}

/** Whether more work on the files could help. `baseline` is from before the turn's changes. */
export function isMendable({ outcome }: CheckResult, baseline: CheckResult | undefined): boolean {
  switch (outcome) {
    case "failed":
      return true;
    case "timeout":
      return baseline?.outcome !== "timeout";
    case "missing":
      return baseline?.outcome === "passed" || baseline?.outcome === "failed";
    default:
      return false;
  }
}

/** A sentence about the check before the turn's changes, for one that does not pass now. */
export function describeBaseline({ outcome }: CheckResult, baseline: CheckResult | undefined): string {
  if (outcome === "refused") {
    return "";
  }
  if (baseline === undefined || baseline.outcome === "refused") {
    return "Whether it passed before this turn is not known.";
  }
  return baseline.outcome === "passed"
    ? "It passed before this turn."
    : "It already failed before this turn.";
}

export function sentences(...parts: (string | false | undefined)[]): string {
  return parts.filter(Boolean).join(" ");
}

export function describeResult({ command, verdict }: CheckResult): string {
  return `The check \`${command}\` ${verdict}.`;
}
