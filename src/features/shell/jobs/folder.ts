import { mkdirSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { Failure, describeError } from "../../../core/failure.ts";
import { hasEnded } from "../../../platform/liveness.ts";

const OWNER = /^(\d+)-\w{6}$/;

/**
 * Makes the folder for this run's output files and scripts, and removes those that a killed plank left.
 * It lies under plank's home, where a sandboxed command cannot swap a file for a link.
 */
export function createJobFolder(home: string): string {
  const parent = join(home, "jobs");
  try {
    mkdirSync(parent, { recursive: true, mode: 0o700 });
    for (const name of readdirSync(parent).filter(isAbandoned)) {
      rmSync(join(parent, name), { recursive: true, force: true });
    }
    return mkdtempSync(join(parent, `${process.pid}-`));
  } catch (error) {
    throw new Failure(`cannot make a folder for the command's output in ${parent}: ${describeError(error)}`);
  }
}

function isAbandoned(name: string): boolean {
  const owner = OWNER.exec(name)?.[1];
  return owner !== undefined && hasEnded(Number(owner));
}
