import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { errorCode } from "../../core/failure.ts";
import type { Boundary } from "../../core/sandbox.ts";
import { realPath } from "../../platform/paths.ts";
import { backendFor } from "../../safety/sandbox/system.ts";

export interface Workspace {
  /** A scratch folder, which holds the project `cwd` and a stand-in for the user's home. */
  root: string;
  cwd: string;
  /** The agent's own plank home. */
  home: string;
}

/** Makes a new scratch folder. A weak model miscopies a random name, which a real project's path seldom has. */
export function plainFolder(): string {
  for (let number = 1; ; number++) {
    const folder = `/tmp/demo${number}`;
    try {
      mkdirSync(folder, { mode: 0o700 });
      return realPath("/", folder);
    } catch (error) {
      if (errorCode(error) !== "EEXIST") {
        throw error;
      }
    }
  }
}

export function boundaryOf({ root, home }: Workspace, roots: string[] = []): Boundary {
  return {
    workspace: root,
    roots,
    grants: [],
    git: undefined,
    plankHome: home,
    userHome: join(root, "home"),
  };
}

/** A weak model may write and run anything, so `command` may write only in the scratch folder and `roots`. */
export function confine(
  space: Workspace,
  command: string[],
  { network, roots }: { network: boolean; roots?: string[] },
): string[] {
  const temporary = join(space.root, "tmp");
  mkdirSync(temporary, { recursive: true });
  const argv = ["/usr/bin/env", `TMPDIR=${temporary}`, ...command];
  return backendFor(process, space.home).wrap(boundaryOf(space, roots), network, argv);
}
