import { existsSync, mkdirSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { Failure, describeError } from "../core/failure.ts";

/** plank's own folder, created private: it holds transcripts and caches of the user's code. */
export function openHome(): string {
  const home = resolve(process.env.PLANK_HOME || join(homedir(), ".plank"));
  try {
    mkdirSync(home, { recursive: true, mode: 0o700 });
  } catch (error) {
    throw new Failure(`Cannot create ${home}: ${describeError(error)}. Set PLANK_HOME to a writable folder.`);
  }
  return home;
}

/** The repository that holds `folder`, or `folder` itself outside one. */
export function findProjectRoot(folder: string): string {
  for (let candidate = folder; ; candidate = dirname(candidate)) {
    if (existsSync(join(candidate, ".git"))) {
      return candidate;
    }
    if (candidate === dirname(candidate)) {
      return folder;
    }
  }
}
