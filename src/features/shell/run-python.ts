import { z } from "zod";
import type { Host } from "../../agent/host.ts";
import { Failure } from "../../core/failure.ts";
import { BYTES_PER_TOKEN } from "../../core/text.ts";
import { type Tool, type ToolContext, type ToolOutput, declareTool, defineTool } from "../../core/tool.ts";
import { findShell } from "../../platform/environment.ts";
import { isFolder, realPath } from "../../platform/paths.ts";
import { type JobTable, checkCommand } from "./job.ts";
import { reportJob, watchJob } from "./report.ts";

const RUN_PYTHON = declareTool("run_python", { kind: "execute", subject: "command", aliases: "python" });

const MOST_SCRIPT_BYTES = 16_384;
const DEFAULT_TIMEOUT_SECONDS = 30;

/** The input command and the script's path arrive as arguments, so neither needs quoting. */
const PIPELINE = '"$0" -c -- "$1" | python3 "$2"';

const args = z.object({
  script: z.string().min(1),
  input_command: z.string().optional().describe("A shell command whose output is the script's stdin"),
  cwd: z.string().optional(),
  timeout: z.number().min(0).optional().describe("Seconds"),
  max_output_bytes: z.int().min(1).optional(),
});

type Input = z.output<typeof args>;

export function runPythonTool(host: Host, jobs: JobTable): Tool {
  return defineTool({
    name: RUN_PYTHON,
    description: "Run a Python script.",
    args,
    example: { script: "print(2 ** 64)" },
    works: () => Bun.which("python3") !== null,
    effects({ input_command: input }) {
      const commands = input ? ["python3", input] : ["python3"];
      return commands.map((command) => ({ kind: "execute", command }));
    },
    async stage(input, context) {
      const cwd = realPath(context.cwd, input.cwd ?? ".");
      check(input, cwd);
      const place = cwd === context.cwd ? "" : `# in ${cwd}\n`;
      const source = input.input_command ? `${input.input_command} | ` : "";
      const command = `${place}${source}python3, with this script:\n${input.script}`;
      return {
        preview: { kind: "command", command },
        run: () => run(host, jobs, input, { ...context, cwd }),
      };
    },
  });
}

function check({ script, input_command: input = "" }: Input, cwd: string): void {
  if (Buffer.byteLength(script) > MOST_SCRIPT_BYTES || Buffer.byteLength(input) > MOST_SCRIPT_BYTES) {
    throw new Failure(
      "script and input_command can be at most 16 KiB each. Write a file and run it with bash.",
    );
  }
  checkCommand(script + input);
  if (!isFolder(cwd)) {
    throw new Failure(`cwd is not a folder: ${cwd}`);
  }
  if (Bun.which("python3") === null) {
    throw new Failure("python3 is not on the PATH. Use bash instead.");
  }
}

async function run(
  { sandbox }: Host,
  jobs: JobTable,
  input: Input,
  context: ToolContext,
): Promise<ToolOutput> {
  const { cwd, signal, resultTokens, turn } = context;
  // From a file, so that tracebacks quote the source and a process pool can import it.
  const path = jobs.saveScript(input.script, "py");
  const argv = input.input_command
    ? [findShell(), "-c", PIPELINE, findShell(), input.input_command, path]
    : ["python3", path];
  const job = jobs.start({
    // With no command line to match, an exclusion meant for one half cannot free the other.
    argv: sandbox.confine(argv, "", turn.cwd),
    label: `python3: ${input.script}`,
    cwd,
    lane: turn.lane,
    timeoutSeconds: input.timeout || DEFAULT_TIMEOUT_SECONDS,
    // The script imports the project's modules as if it lay among them.
    variables: { PYTHONPATH: [cwd, process.env.PYTHONPATH].filter(Boolean).join(":") },
  });
  await watchJob(job, context, job.attend(undefined, signal));
  const outputTokens = (input.max_output_bytes ?? Infinity) / BYTES_PER_TOKEN;
  return reportJob(job, sandbox, { tokens: resultTokens, outputTokens, fromStart: true });
}
