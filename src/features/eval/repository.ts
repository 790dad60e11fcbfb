import { spawn } from "node:child_process";
import { once } from "node:events";
import { lstatSync, readFileSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { orUndefined } from "../../core/failure.ts";
import { commandEnvironment } from "../../platform/environment.ts";
import { listEntries } from "../../platform/paths.ts";
import type { Task } from "./task.ts";

/** Graders compare with this and not with HEAD, which an agent can move by committing. */
export const START = "refs/start";

/** Confines a grader, which runs code that the model wrote. */
type Wrap = (command: string[]) => string[];

/** An endless loop is stopped by its CPU time, which a busy machine does not stretch. */
const CPU_SECONDS = 5;
const TIMEOUT_MS = 60_000;

export async function createRepository(task: Task, folder: string): Promise<void> {
  for (const [path, content] of Object.entries(task.files)) {
    await Bun.write(join(folder, path), content);
  }
  const commands = [
    "git init --quiet --template= --initial-branch=main",
    "git add --all --force",
    "git -c user.name=eval -c user.email=eval@example.com -c maintenance.auto=false commit -qm 'Initial commit'",
    `git update-ref ${START} HEAD`,
  ];
  if (!(await succeeds(commands.join(" && "), folder))) {
    throw new Error(`git could not create the repository of ${task.name} in ${folder}`);
  }
}

/** Whether the task is done, given the repository as the agent left it and the agent's last reply. */
export async function passes(task: Task, folder: string, answer: string, wrap?: Wrap): Promise<boolean> {
  const outside = await mkdtemp(join(tmpdir(), "eval-answer-"));
  try {
    const answerFile = join(outside, "answer");
    await Bun.write(answerFile, answer);
    // Without -B, a file named after a target would pass for that target's success.
    return await succeeds(task.grader, folder, { ANSWER: answerFile, MAKEFLAGS: "-B" }, wrap);
  } finally {
    await rm(outside, { recursive: true, force: true });
  }
}

/**
 * The files that differ from the task's, new and removed ones too, apart from what its .gitignore names.
 * It asks no git, since the agent may have changed the repository's configuration or removed it.
 */
export function changedFiles({ files }: Task, folder: string): string[] {
  const ignored = [".git", "__pycache__", ...(files[".gitignore"] ?? "").replaceAll("/", "").split("\n")];
  const list = (inside: string): string[] =>
    listEntries(join(folder, inside))
      .filter(({ name }) => !ignored.includes(name))
      .flatMap((entry) => (entry.isDirectory() ? list(join(inside, entry.name)) : join(inside, entry.name)));
  const isIntact = (path: string) =>
    Object.hasOwn(files, path) &&
    orUndefined(() => lstatSync(join(folder, path)).isFile() && readFileSync(join(folder, path), "utf8")) ===
      files[path];
  return [...new Set([...Object.keys(files), ...list("")])].filter((path) => !isIntact(path)).sort();
}

/** The environment without the user's git configuration, or the flags of a make that started us. */
export function neutralEnvironment(environment: NodeJS.ProcessEnv = process.env): NodeJS.ProcessEnv {
  const inherited = Object.entries(environment).filter(([name]) => !/^(GIT_|MAKE|MFLAGS)/.test(name));
  return {
    ...Object.fromEntries(inherited),
    GIT_CONFIG_GLOBAL: "/dev/null",
    GIT_CONFIG_NOSYSTEM: "1",
    PYTHONDONTWRITEBYTECODE: "1",
  };
}

export async function succeeds(
  command: string,
  cwd: string,
  variables = {},
  wrap: Wrap = (words) => words,
): Promise<boolean> {
  const env = { ...neutralEnvironment(commandEnvironment(cwd, undefined)), ...variables };
  const [program = "", ...args] = wrap(["bash", "-c", `ulimit -c 0 -t ${CPU_SECONDS}\n${command}`]);
  // A group of its own, so that the timeout also ends what the graded code started.
  const child = spawn(program, args, { cwd, env, stdio: "ignore", detached: true });
  const timer = setTimeout(() => child.pid && process.kill(-child.pid, "SIGKILL"), TIMEOUT_MS);
  try {
    const [status] = await once(child, "exit");
    return status === 0;
  } finally {
    clearTimeout(timer);
  }
}
