import { rmSync, statSync, truncateSync } from "node:fs";
import { Failure, describeError } from "../../core/failure.ts";
import { type JsonObject, isJsonObject, parseJsonObject } from "../../core/json.ts";
import { headWithin, tailWithin } from "../../core/text.ts";
import { findShell } from "../../platform/environment.ts";
import { SecretMasker } from "../../platform/secrets.ts";
import { standingFolder } from "../../platform/standing-folder.ts";
import type { JobTable } from "../shell/job-table.ts";
import type { Hook, HookEvent } from "./hook.ts";
import { type FindTool, matches } from "./hooks-file.ts";

const OBJECTION_STATUS = 2;
const MOST_SHOWN_TOKENS = 100;
/** Once one hook has refused, the thing will not happen, so the later hooks are not run. */
const REFUSABLE: HookEvent[] = ["PreToolUse", "UserPromptSubmit"];

export interface RunnerParts {
  hooks: Hook[];
  jobs: JobTable;
  projectRoot: string;
  findTool: FindTool;
  warn(text: string): void;
}

export interface Occasion {
  event: HookEvent;
  /** What matchers are tested against. Without one, every hook of the event runs. */
  subject?: string;
  sessionId: string;
  cwd: string;
  details: JsonObject;
  signal: AbortSignal;
}

/** What the hooks of one occasion said. A text is empty if none said anything of the kind. */
export interface Answer {
  objection: string;
  context: string;
}

const SILENCE: Answer = { objection: "", context: "" };

const MOST_OUTPUT = 64_000;
const TRIM_INTERVAL_MS = 50;
/** A job has no stdin and one stream of output, so the payload and stdout are files. A hook cannot have the GPU. */
const REDIRECT = 'unset PLANK_GPU_YIELD PLANK_GPU_YIELD_FILE; exec "$0" -c -- "$1" <"$2" >>"$3"';

export interface Exit {
  status: number;
  stdout: string;
  stderr: string;
}

export interface Launch {
  hook: Hook;
  payload: JsonObject;
  cwd: string;
  projectRoot: string;
  signal: AbortSignal;
}

export class Runner {
  readonly #parts: RunnerParts;

  constructor(parts: RunnerParts) {
    this.#parts = parts;
  }

  /** Runs the matching hooks in the order written. It never rejects. */
  async run(occasion: Occasion): Promise<Answer> {
    const { event, subject, signal } = occasion;
    const { hooks, findTool } = this.#parts;
    const due = hooks.filter(
      (hook) => hook.event === event && (subject === undefined || matches(hook.matcher, subject, findTool)),
    );
    const answers: Answer[] = [];
    for (const hook of due) {
      if (signal.aborted || (REFUSABLE.includes(event) && answers.at(-1)?.objection)) {
        break;
      }
      answers.push(await this.#ask(hook, occasion));
    }
    const joined = (key: keyof Answer) => answers.flatMap((answer) => answer[key] || []).join("\n");
    return { objection: joined("objection"), context: joined("context") };
  }

  async #ask(hook: Hook, { event, sessionId, cwd, details, signal }: Occasion): Promise<Answer> {
    const { jobs, projectRoot } = this.#parts;
    const payload = { hook_event_name: event, session_id: sessionId, cwd, ...details };
    try {
      return answerOf(await runCommand(jobs, { hook, payload, cwd, projectRoot, signal }));
    } catch (error) {
      if (signal.aborted) {
        return SILENCE;
      }
      const problem = `The ${event} hook \`${headWithin(hook.command, MOST_SHOWN_TOKENS)}\` failed: ${describeError(error)}`;
      this.#parts.warn(problem);
      return hook.failClosed ? { ...SILENCE, objection: problem } : SILENCE;
    }
  }
}

function answerOf({ status, stdout, stderr }: Exit): Answer {
  if (status === OBJECTION_STATUS) {
    return { ...SILENCE, objection: stderr || "It gave no reason." };
  }
  if (status !== 0) {
    throw new Failure(`exit status ${status}${stderr && `: ${tailWithin(stderr, MOST_SHOWN_TOKENS)}`}`);
  }
  const json = parseJsonObject(stdout);
  return json && ("decision" in json || "hookSpecificOutput" in json)
    ? answerInJson(json)
    : { ...SILENCE, context: stdout };
}

/** Guards written for other agents refuse this way, with status 0. A hook cannot approve anything. */
function answerInJson(json: JsonObject): Answer {
  const fields = { ...json, ...(isJsonObject(json.hookSpecificOutput) ? json.hookSpecificOutput : {}) };
  const text = (key: string) => (typeof fields[key] === "string" ? fields[key].toWellFormed() : "");
  const objects = ["decision", "permissionDecision"].some((key) => /^(?:block|deny|ask)$/i.test(text(key)));
  const reason = text("permissionDecisionReason") || text("reason") || "It gave no reason.";
  return { objection: objects ? reason : "", context: text("additionalContext") };
}

/** Runs a hook's command until it exits. It throws a `Failure` if the command did not get that far. */
export async function runCommand(jobs: JobTable, launch: Launch): Promise<Exit> {
  const { hook, payload, cwd, projectRoot, signal } = launch;
  const input = jobs.saveScript(`${JSON.stringify(payload)}\n`, "json");
  const output = jobs.saveScript("", "out");
  const trimming = setInterval(() => trim(output), TRIM_INTERVAL_MS);
  let stderr = "";
  try {
    const job = jobs.start({
      argv: [findShell(), "-c", REDIRECT, findShell(), hook.command, input, output],
      label: hook.command,
      cwd,
      timeoutSeconds: hook.timeoutSeconds,
      variables: { PLANK_PROJECT_DIR: standingFolder(projectRoot) },
      onText: (text) => (stderr += text.slice(0, MOST_OUTPUT - stderr.length)),
    });
    await job.attend(undefined, signal);
    if (job.stopReason !== undefined) {
      throw new Failure(
        job.stopReason === "timeout" ? `timed out after ${hook.timeoutSeconds} s` : "stopped",
      );
    }
    if (job.problem !== undefined || job.exitStatus === undefined) {
      throw new Failure(job.problem ?? "no exit status");
    }
    const stdout = await Bun.file(output).slice(0, MOST_OUTPUT).text();
    return { status: job.exitStatus, stdout: await masked(stdout), stderr: await masked(stderr) };
  } finally {
    clearInterval(trimming);
    rmSync(input, { force: true });
    rmSync(output, { force: true });
  }
}

/** Keeps a hook that prints without end from filling the disk. */
function trim(path: string): void {
  try {
    if (statSync(path).size > MOST_OUTPUT) {
      truncateSync(path, MOST_OUTPUT);
    }
  } catch {
    // plank is exiting, and has removed the folder.
  }
}

async function masked(text: string): Promise<string> {
  return text === "" ? "" : (await new SecretMasker(process.env).mask(text)).trim().toWellFormed();
}
