import { z } from "zod";
import { Failure } from "../../core/failure.ts";
import { type Tool, type ToolContext, type ToolOutput, defineTool } from "../../core/tool.ts";
import type { RunControl } from "./jobs/run-control.ts";
import { checkCommand, shellArguments } from "./jobs/shell.ts";
import { type Shell, observe } from "./shell.ts";

const DEFAULT_REFRESH_SECONDS = 60;
/** Long enough for a background command that cannot start to say so. */
const BACKGROUND_REFRESH_SECONDS = 0.25;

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

export interface BashOptions {
  /** Whether the model is told about `suspend_model`. */
  local: boolean;
  /** Whether `run_python` is there to point the model to. */
  python: boolean;
  control?: RunControl;
}

export function bashTool(shell: Shell, { local, python, control = {} }: BashOptions): Tool {
  return defineTool({
    name: "bash",
    description:
      "Run a command, such as a script, tests, git, mv or rm, in a new shell. After refresh_sec (60) it goes on as a job.",
    core: true,
    args: local ? argsWithSuspend : args,
    example: { command: "git status" },
    effects: ({ command }) => [{ kind: "execute", command }],
    async stage(input, context) {
      checkCommand(input.command);
      if (python && PIPE_INTO_INLINE_PYTHON.test(input.command.slice(0, 1000))) {
        throw new Failure(
          "the here-document replaces the piped input. Call run_python with script and input_command instead.",
        );
      }
      return {
        preview: { kind: "command", command: input.command },
        run: () => run(shell, input, context, control),
      };
    },
  });
}

async function run(
  shell: Shell,
  input: z.output<typeof args>,
  context: ToolContext,
  control: RunControl,
): Promise<ToolOutput> {
  const { command, background } = input;
  await control.prepare?.();
  if (context.signal.aborted) {
    throw new Failure("the user interrupted the turn, so the command was not run.");
  }
  const job = shell.jobs.start({
    argv: shell.sandbox.confine(shellArguments(command, shell.jobs), command, context.cwd),
    label: command,
    cwd: context.cwd,
    lane: context.turn.lane,
    timeoutSeconds: input.timeout_sec || (background ? undefined : shell.defaultTimeoutSeconds()),
  });
  const refresh = background ? BACKGROUND_REFRESH_SECONDS : (input.refresh_sec ?? DEFAULT_REFRESH_SECONDS);
  await job.attend(control.toEnd ? undefined : refresh, context.signal);
  const output = await observe(shell, job, { tokens: context.resultTokens, fromStart: true });
  control.onReport?.(job, output.text);
  return output;
}
