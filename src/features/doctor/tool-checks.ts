import { existsSync, mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";
import { Failure } from "../../core/failure.ts";
import type { Boundary } from "../../core/sandbox.ts";
import { findShell } from "../../platform/environment.ts";
import type { Backend } from "../../safety/sandbox/backend.ts";
import { ripgrep, rootOf } from "../files/search/ripgrep.ts";
import { JobTable } from "../shell/job.ts";
import type { Check } from "./doctor.ts";

/** A status that no failure to start gives. */
const JOB_STATUS = 42;

/** `backend` is undefined when the sandbox is off. */
export function toolChecks(home: string, backend: Backend | undefined): Check[] {
  const unpackAgain = `Delete ${join(home, "native")}, which plank unpacks again`;
  const sandboxCheck = (name: string, attempt: typeof tryAllowedWrite): Check => ({
    name,
    remedy: `${backend?.remedy} Without a working sandbox, plank asks before each command.`,
    run: async (signal) =>
      backend === undefined
        ? { skipped: "the sandbox is off" }
        : inScratch((scratch) => attempt({ backend, home, scratch, signal })),
  });
  return [
    {
      name: "Search",
      remedy: `${unpackAgain}. TMPDIR must be a folder that you can write to.`,
      run: (signal) => inScratch((scratch) => trySearch(home, scratch, signal)),
    },
    {
      name: "Jobs",
      remedy: `${unpackAgain}, and see that ${findShell()} starts.`,
      run: (signal) => tryJob(home, signal),
    },
    sandboxCheck("Allowed write", tryAllowedWrite),
    sandboxCheck("Denied write", tryDeniedWrite),
  ];
}

async function inScratch(work: (scratch: string) => Promise<string>): Promise<string> {
  const scratch = realpathSync(mkdtempSync(join(tmpdir(), "plank-doctor-")));
  try {
    return await work(scratch);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

async function trySearch(home: string, scratch: string, signal: AbortSignal): Promise<string> {
  writeFileSync(join(scratch, "with"), "a needle\n");
  writeFileSync(join(scratch, "without"), "hay\n");
  const found: string[] = [];
  const { stderr } = await ripgrep({
    home,
    root: rootOf(scratch, "."),
    flags: ["--no-ignore", "--files-with-matches", "--regexp=needle"],
    take: ([, path = ""]) => found.push(path) > 0,
    signal,
  });
  if (stderr !== "") {
    throw new Failure(`ripgrep failed: ${stderr.trim()}`);
  }
  if (!Bun.deepEquals(found, [join(scratch, "with")])) {
    throw new Failure(`ripgrep should have found one file, and found ${JSON.stringify(found)}.`);
  }
  return "ripgrep finds a word";
}

async function tryJob(home: string, signal: AbortSignal): Promise<string> {
  const jobs = new JobTable({ home, limits: () => ({ jobs: 1, outputBytes: 4096 }), onEnd: () => {} });
  const argv = [findShell(), "-c", `echo "sum $((1 + 2))"; exit ${JOB_STATUS}`];
  let output = "";
  try {
    const job = jobs.start({ argv, label: "doctor", cwd: "/", onText: (text) => (output += text) });
    await job.attend(undefined, signal);
    if (job.problem !== undefined || job.exitStatus !== JOB_STATUS || !output.includes("sum 3")) {
      const seen = `status ${job.exitStatus} and the output ${JSON.stringify(output)}`;
      throw new Failure(`A test command went wrong: ${job.problem ?? seen}`);
    }
    return `${findShell()} runs, and its output and status come back`;
  } finally {
    await jobs.close();
  }
}

interface Attempt {
  backend: Backend;
  home: string;
  scratch: string;
  signal: AbortSignal;
}

async function tryAllowedWrite(attempt: Attempt): Promise<string> {
  if (!(await writeConfined(attempt, "workspace"))) {
    throw new Failure(`${attempt.backend.name} refused a write inside the workspace.`);
  }
  return `${attempt.backend.name} lets a command write in its workspace`;
}

async function tryDeniedWrite(attempt: Attempt): Promise<string> {
  if (await writeConfined(attempt, "outside")) {
    throw new Failure(`${attempt.backend.name} let a command write outside the workspace.`);
  }
  return `${attempt.backend.name} stops a write outside it`;
}

/** Whether the write took place. A command that never ran throws, since it proves nothing either way. */
async function writeConfined(attempt: Attempt, folder: "workspace" | "outside"): Promise<boolean> {
  const { backend, home, scratch, signal } = attempt;
  const workspace = join(scratch, "workspace");
  const target = join(scratch, folder, "file");
  mkdirSync(workspace);
  mkdirSync(join(scratch, "outside"));
  // The usual roots hold the temp folder, and so both of these.
  const boundary: Boundary = {
    workspace,
    roots: [],
    grants: [],
    git: undefined,
    plankHome: realpathSync(home),
    userHome: homedir(),
  };
  const command = ["/bin/sh", "-c", '(echo text > "$0") 2>/dev/null; echo ran', target];
  const child = Bun.spawn(backend.wrap(boundary, true, command), { cwd: workspace, stderr: "pipe", signal });
  const [output, errors, status] = await Promise.all([
    child.stdout.text(),
    child.stderr.text(),
    child.exited,
  ]);
  if (output !== "ran\n") {
    throw new Failure(`${backend.name} did not start the command: ${errors.trim() || `status ${status}`}`);
  }
  return existsSync(target);
}
