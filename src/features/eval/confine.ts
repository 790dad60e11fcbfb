import { mkdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { backendFor } from "../../safety/sandbox/system.ts";

/** A scratch folder that holds a project, and a plank home inside a stand-in for the user's. */
export interface Space {
  root: string;
  cwd: string;
  home: string;
}

/** A weak model may write and run anything, so `command` may write only in the scratch folder and `roots`. */
export function confine(
  { root, home }: Space,
  command: string[],
  { network, roots = [] }: { network: boolean; roots?: string[] },
): string[] {
  const boundary = {
    workspace: root,
    roots,
    grants: [],
    git: undefined,
    plankHome: home,
    userHome: dirname(home),
  };
  const temporary = join(root, "tmp");
  mkdirSync(temporary, { recursive: true });
  return backendFor(process, home).wrap(boundary, network, [
    "/usr/bin/env",
    `TMPDIR=${temporary}`,
    ...command,
  ]);
}
