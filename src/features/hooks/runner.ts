import { rmSync, statSync, truncateSync } from "node:fs";
import type { Host } from "../../agent/host.ts";
import { Failure, describeError } from "../../core/failure.ts";
import type { JsonObject } from "../../core/json.ts";
import { headWithin } from "../../core/text.ts";
import { findShell } from "../../platform/environment.ts";
import { privateCaches } from "../../platform/programs.ts";
import { SecretMasker } from "../../platform/secrets.ts";
import { standingFolder } from "../../platform/worktree-folders.ts";
import { JobTable } from "../shell/job.ts";
import type { Undo } from "../undo/feature.ts";
import { type Answer, type Exit, SILENCE, answerOf, joined } from "./answer.ts";
import type { Hook, HookEvent } from "./hook.ts";

const MOST_SHOWN_TOKENS = 100;
/** Once one hook has refused, the thing will not happen, so the later hooks are not run. */
const REFUSABLE: HookEvent[] = ["PreToolUse", "UserPromptSubmit"];

/** One run of a hook. */
export interface Run {
  hook: Hook;
  /** What it reads on stdin. */
  payload: JsonObject & { cwd: string };
}

const MOST_OUTPUT = 64_000;
const MOST_LOGGED_BYTES = 1_000_000;
const TRIM_INTERVAL_MS = 50;
/** A job has no stdin and one stream of output, so the payload and stdout are files. A hook cannot have the GPU. */
const REDIRECT = 'unset PLANK_GPU_YIELD PLANK_GPU_YIELD_FILE; exec "$0" -c -- "$1" <"$2" >>"$3"';

export class Runner {
  readonly #host: Host;
  readonly #undo: Undo;
  readonly #closing = new AbortController();
  readonly #late: Answer[] = [];
  /** A table of their own keeps hooks out of `/jobs` and out of the model's reach. */
  readonly #jobs: JobTable;

  constructor(host: Host, undo: Undo) {
    this.#host = host;
    this.#undo = undo;
    const limits = () => ({ jobs: Infinity, outputBytes: MOST_LOGGED_BYTES });
    this.#jobs = new JobTable({ home: host.home, limits });
  }

  /** Runs hooks in the order given. It never rejects. */
  async run(runs: Run[], signal: AbortSignal): Promise<Answer> {
    const answers: Answer[] = [];
    for (const run of withoutRepeats(runs)) {
      const last = answers.at(-1);
      if (signal.aborted || (REFUSABLE.includes(run.hook.event) && (last?.objection || last?.stop))) {
        break;
      }
      if (run.hook.background) {
        void this.#ask(run, this.#closing.signal).then((answer) => this.#late.push(answer));
      } else {
        answers.push(await this.#ask(run, signal));
      }
    }
    return joined(answers);
  }

  /** What hooks in the background have said since the last time. */
  takeLate(): Answer {
    return joined(this.#late.splice(0));
  }

  close(): Promise<void> {
    this.#closing.abort();
    return this.#jobs.close();
  }

  async #ask(run: Run, signal: AbortSignal): Promise<Answer> {
    const { hook, payload } = run;
    try {
      const start = () => this.#runCommand(run, signal);
      // What a formatter does to the turn's work is undone with it. A turn that has only read waits for no snapshot.
      const isWatched = !hook.background && this.#undo.mayHaveChanged();
      const exit = await (isWatched ? this.#undo.watch(payload.cwd, signal, start) : start());
      const answer = answerOf(hook, exit, payload.tool_input);
      if (answer.message !== "") {
        this.#host.warn(`A ${hook.event} hook says: ${answer.message}`);
      }
      return answer;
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
  async #runCommand({ hook, payload }: Run, signal: AbortSignal): Promise<Exit> {
    const project = standingFolder(this.#host.projectRoot);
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
        variables: {
          ...privateCaches(this.#host.home, hook.command),
          PLANK_PROJECT_DIR: project,
          CLAUDE_PROJECT_DIR: hook.claude?.projectDir ?? project,
        },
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

/** Claude Code runs a command once, however many of its files or matchers name it. */
function withoutRepeats(runs: Run[]): Run[] {
  const keyOf = ({ hook: { claude, command, background, failClosed }, payload }: Run, index: number) =>
    claude ? JSON.stringify([claude, command, background, failClosed, payload]) : index;
  return [...new Map(runs.map((run, index) => [keyOf(run, index), run])).values()];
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
