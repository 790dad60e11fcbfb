import { z } from "zod";
import type { Host } from "../../agent/host.ts";
import { Failure } from "../../core/failure.ts";
import type { JsonObject } from "../../core/json.ts";
import { quoteWord } from "../../core/text.ts";
import { type Tool, type ToolContext, type ToolOutput, declareTool, defineTool } from "../../core/tool.ts";
import { waitFor } from "../../core/waiting.ts";
import { isLocal } from "../../engine/slot.ts";
import { freshShellRemark } from "./fresh-shell.ts";
import { type Job, type JobTable, checkCommand } from "./job.ts";
import { listJobs, reportJob, watchJob } from "./report.ts";

/** Agents differ on the unit of a bare `timeout`. From here up it is too long to be seconds. */
const SURELY_MILLISECONDS = 10_000;

export const BASH = declareTool("bash", {
  kind: "execute",
  subject: "command",
  aliases:
    "shell sh powershell terminal exec execute container.exec exec_command execute_command execute_bash local_shell shell_command run_command run_shell_command run_terminal_cmd run_in_terminal",
  ruleAliases: "shell",
  translate: translateBash,
});
const BASH_STATUS = declareTool("bash_status", {
  routine: true,
  kind: "execute",
  aliases: "bash_output read_background_output read_exec_output list_background_processes",
  translate: (key, value) => (key === "wait_ms" ? seconds("refresh_sec", value) : undefined),
});
const BASH_STOP = declareTool("bash_stop", {
  routine: true,
  kind: "execute",
  subject: "command",
  aliases: "kill_background_process kill_shell kill_bash",
});

const DEFAULT_REFRESH_SECONDS = 60;
/** Long enough for a background command that cannot start to say so. */
const BACKGROUND_REFRESH_SECONDS = 0.25;
const LONGEST_WAIT_SECONDS = 600;

/** The here-document takes the place of the pipe, so Python never sees the piped data. */
const PIPE_INTO_INLINE_PYTHON =
  /^[^\n#'"]*(?:(?:'[^'\n]*'|"[^"\n]*")[^\n#'"]*)*(?<!\|)\| *python[\d.]*(?: +-)? *<</;

const args = z.object({
  command: z.string().min(1),
  timeout_sec: z.number().min(0).optional(),
  refresh_sec: z.number().min(0).optional(),
  background: z.boolean().optional(),
});

/** The GPU yield reads this argument. Any value is let through, since one that it does not know is ignored. */
const argsWithSuspend = args.extend({ suspend_model: z.boolean().optional().catch(undefined) });

/** How one run of a command is steered, and learnt about, by whoever may give it the GPU. */
export interface RunControl {
  /** Awaited once the command is allowed, just before it starts. */
  prepare?: () => Promise<void>;
  /** Waits for the command's end, however long that takes. */
  toEnd?: boolean;
  /** Gets the job when the wait is over, with the text that reports it. */
  onReport?: (job: Job, text: string) => void;
}

export function bashTool(host: Host, jobs: JobTable, control: RunControl = {}): Tool {
  const hasPython = host.settings["tools.runPython"];
  return defineTool({
    name: BASH,
    description:
      "Run a command, such as a script, tests, git, mv or rm, in a new shell. After refresh_sec (60) it goes on as a job.",
    core: true,
    args: isLocal(host.engines.engine) ? argsWithSuspend : args,
    example: { command: "git status" },
    effects: ({ command }) => [{ kind: "execute", command }],
    async stage(input, context) {
      checkCommand(input.command);
      if (hasPython && PIPE_INTO_INLINE_PYTHON.test(input.command.slice(0, 1000))) {
        throw new Failure(
          "the here-document replaces the piped input. Call run_python with script and input_command instead.",
        );
      }
      return {
        preview: { kind: "command", command: input.command },
        run: () => run(host, jobs, input, context, control),
      };
    },
  });
}

async function run(
  { sandbox, settings }: Host,
  jobs: JobTable,
  input: z.output<typeof args>,
  context: ToolContext,
  control: RunControl,
): Promise<ToolOutput> {
  const { command, background } = input;
  await control.prepare?.();
  if (context.signal.aborted) {
    throw new Failure("the user interrupted the turn, so the command was not run.");
  }
  const argv = jobs.shellArguments(command);
  const job = jobs.start({
    argv: context.onlyLooks
      ? sandbox.confineLooking(argv, context.cwd)
      : sandbox.confine(argv, command, context.cwd),
    label: command,
    cwd: context.cwd,
    lane: context.turn.lane,
    timeoutSeconds: input.timeout_sec || (background ? undefined : settings["tools.bashTimeoutSec"]),
  });
  const refresh = background ? BACKGROUND_REFRESH_SECONDS : (input.refresh_sec ?? DEFAULT_REFRESH_SECONDS);
  await watchJob(job, context, job.attend(control.toEnd ? undefined : refresh, context.signal));
  const remark = freshShellRemark(command, context.cwd);
  const output = await reportJob(job, sandbox, { tokens: context.resultTokens, fromStart: true, remark });
  control.onReport?.(job, output.text);
  return output;
}

export function bashStatusTool({ sandbox }: Host, jobs: JobTable): Tool {
  return defineTool({
    name: BASH_STATUS,
    description:
      "Show a background job's status and new output, waiting up to refresh_sec for it to end. Without job, list the jobs.",
    polls: true,
    args: z.object({ job: z.int().optional(), refresh_sec: z.number().min(0).default(0) }),
    example: { job: 1, refresh_sec: 60 },
    effects: () => [],
    async run({ job: id, refresh_sec: seconds }, context) {
      if (id === undefined) {
        return { text: listJobs(modelsJobs(jobs)) };
      }
      const job = findJob(jobs, id);
      // An interrupt ends only the wait: the user did not ask for a server to be stopped.
      await watchJob(
        job,
        context,
        waitFor(job.ended, Math.min(seconds, LONGEST_WAIT_SECONDS), context.signal),
      );
      return reportJob(job, sandbox, { tokens: context.resultTokens });
    },
  });
}

export function bashStopTool({ sandbox }: Host, jobs: JobTable): Tool {
  return defineTool({
    name: BASH_STOP,
    description: "Stop a background job and kill all its processes.",
    args: z.object({ job: z.int().optional(), refresh_sec: z.number().min(0).optional() }),
    example: { job: 1 },
    // It changes the machine as the command would, so plan mode and approvals treat it as that.
    effects: ({ job }) => [{ kind: "execute", command: `kill %${job ?? ""}` }],
    async run({ job: id, refresh_sec: seconds }, { signal, resultTokens }) {
      const job = id === undefined ? onlyRunningJob(jobs) : findJob(jobs, id);
      job.awaited = false;
      await waitFor(job.stop("stop"), seconds || undefined, signal);
      return { ...(await reportJob(job, sandbox, { tokens: resultTokens })), ok: true };
    },
  });
}

function onlyRunningJob(jobs: JobTable): Job {
  const running = modelsJobs(jobs).filter((job) => job.running);
  const [only] = running;
  if (only === undefined) {
    throw new Failure("no job is running.");
  }
  if (running.length > 1) {
    throw new Failure(`say which job to stop: ${running.map((job) => job.id).join(", ")}.`);
  }
  return only;
}

/** The output of a `!!` command is for the user alone, and that of a `!` command is already recorded. */
function modelsJobs(jobs: JobTable): Job[] {
  return jobs.all().filter((job) => !job.request.typed);
}

function findJob(table: JobTable, id: number): Job {
  const jobs = modelsJobs(table);
  const job = jobs.find((candidate) => candidate.id === id);
  if (job === undefined) {
    const running = jobs.filter((candidate) => candidate.running).map((candidate) => candidate.id);
    const advice = running.length > 0 ? `Running jobs: ${running.join(", ")}.` : "No job is running.";
    throw new Failure(`there is no job ${id}. ${advice}`);
  }
  return job;
}

function translateBash(key: string, value: unknown): JsonObject | undefined {
  if (key === "timeout_ms" || (key === "timeout" && Number(value) >= SURELY_MILLISECONDS)) {
    return seconds("timeout_sec", value);
  }
  if ((key === "workdir" || key === "cwd") && (value === "." || value === "./")) {
    return {};
  }
  if (
    (key === "command" || key === "cmd") &&
    Array.isArray(value) &&
    value.every((word) => typeof word === "string")
  ) {
    return { [key]: commandLine(value) };
  }
  return undefined;
}

/** An argument list stays one command, whatever its words contain. */
function commandLine(words: string[]): string {
  const [program = "", option = "", script = ""] = words;
  if (words.length === 3 && /(?:^|\/)(?:ba)?sh$/.test(program) && /^-l?c$/.test(option)) {
    return script;
  }
  return words.length === 1 ? program : words.map(quoteWord).join(" ");
}

function seconds(key: string, milliseconds: unknown): JsonObject | undefined {
  return Number(milliseconds) > 0 ? { [key]: Number(milliseconds) / 1000 } : undefined;
}
