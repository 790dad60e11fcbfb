import { rmSync, statSync, truncateSync } from "node:fs";
import { findToolName } from "../../agent/arguments/tool-names.ts";
import type { Host } from "../../agent/host.ts";
import { Failure, describeError } from "../../core/failure.ts";
import { type JsonObject, isJsonObject, parseJsonObject } from "../../core/json.ts";
import { headWithin, tailWithin } from "../../core/text.ts";
import { findShell } from "../../platform/environment.ts";
import { SecretMasker } from "../../platform/secrets.ts";
import { standingFolder } from "../../platform/worktree-folders.ts";
import { JobTable } from "../shell/job.ts";
import type { Hook, HookEvent } from "./hook.ts";
import { matches } from "./hooks-file.ts";

const OBJECTION_STATUS = 2;
const MOST_SHOWN_TOKENS = 100;
/** Once one hook has refused, the thing will not happen, so the later hooks are not run. */
const REFUSABLE: HookEvent[] = ["PreToolUse", "UserPromptSubmit"];

/** What a hook reads on stdin. */
interface Payload extends JsonObject {
  hook_event_name: HookEvent;
  session_id: string;
  cwd: string;
}

/** What the hooks of one event said. A text is empty if none said anything of the kind. */
export interface Answer {
  objection: string;
  context: string;
}

const SILENCE: Answer = { objection: "", context: "" };

const MOST_OUTPUT = 64_000;
const MOST_LOGGED_BYTES = 1_000_000;
const TRIM_INTERVAL_MS = 50;
/** A job has no stdin and one stream of output, so the payload and stdout are files. A hook cannot have the GPU. */
const REDIRECT = 'unset PLANK_GPU_YIELD PLANK_GPU_YIELD_FILE; exec "$0" -c -- "$1" <"$2" >>"$3"';

interface Exit {
  status: number;
  stdout: string;
  stderr: string;
}

export class Runner {
  readonly #host: Host;
  readonly #hooks: Hook[];
  /** A table of their own keeps hooks out of `/jobs` and out of the model's reach. */
  readonly #jobs: JobTable;

  constructor(host: Host, hooks: Hook[]) {
    this.#host = host;
    this.#hooks = hooks;
    const limits = () => ({ jobs: Infinity, outputBytes: MOST_LOGGED_BYTES });
    this.#jobs = new JobTable({ home: host.home, limits });
  }

  /** Runs the event's hooks in the order written: those that match `subject`, if there is one. It never rejects. */
  async run(payload: Payload, subject: string | undefined, signal: AbortSignal): Promise<Answer> {
    const event = payload.hook_event_name;
    const findTool = (written: string) => findToolName(written, this.#host.tools);
    const fits = ({ matcher }: Hook) => subject === undefined || matches(matcher, subject, findTool);
    const due = this.#hooks.filter((hook) => hook.event === event && fits(hook));
    const answers: Answer[] = [];
    for (const hook of due) {
      if (signal.aborted || (REFUSABLE.includes(event) && answers.at(-1)?.objection)) {
        break;
      }
      answers.push(await this.#ask(hook, payload, signal));
    }
    const joined = (key: keyof Answer) => answers.flatMap((answer) => answer[key] || []).join("\n");
    return { objection: joined("objection"), context: joined("context") };
  }

  close(): Promise<void> {
    return this.#jobs.close();
  }

  async #ask(hook: Hook, payload: Payload, signal: AbortSignal): Promise<Answer> {
    try {
      return answerOf(await this.#runCommand(hook, payload, signal));
    } catch (error) {
      if (signal.aborted) {
        return SILENCE;
      }
      const problem = `The ${hook.event} hook \`${headWithin(hook.command, MOST_SHOWN_TOKENS)}\` failed: ${describeError(error)}`;
      this.#host.warn(problem);
      return hook.failClosed ? { ...SILENCE, objection: problem } : SILENCE;
    }
  }

  /** Runs a hook's command until it exits. It throws a `Failure` if the command did not get that far. */
  async #runCommand(hook: Hook, payload: Payload, signal: AbortSignal): Promise<Exit> {
    const input = this.#jobs.saveScript(`${JSON.stringify(payload)}\n`, "json");
    const output = this.#jobs.saveScript("", "out");
    const trimming = setInterval(() => trim(output), TRIM_INTERVAL_MS);
    let stderr = "";
    try {
      const job = this.#jobs.start({
        argv: [findShell(), "-c", REDIRECT, findShell(), hook.command, input, output],
        label: hook.command,
        cwd: payload.cwd,
        timeoutSeconds: hook.timeoutSeconds,
        variables: { PLANK_PROJECT_DIR: standingFolder(this.#host.projectRoot) },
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
