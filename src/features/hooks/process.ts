import { rmSync, statSync, truncateSync } from "node:fs";
import { Failure } from "../../core/failure.ts";
import type { JsonObject } from "../../core/json.ts";
import { findShell } from "../../platform/environment.ts";
import { SecretMasker } from "../../platform/secrets.ts";
import { standingFolder } from "../../platform/standing-folder.ts";
import type { JobTable } from "../shell/jobs/table.ts";
import type { Hook } from "./hook.ts";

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
