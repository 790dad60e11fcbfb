import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { backendFor } from "../../src/safety/sandbox/system.ts";

/** A weak model may write and run anything, so `command` may write only in the scratch folder and `roots`. */
export function confine({ root, home, env }, command: string[], { network, roots = [] }): string[] {
  const backend = backendFor(process, home);
  const boundary = { workspace: root, roots, grants: [], plankHome: home, userHome: env.HOME };
  const temporary = join(root, "tmp");
  mkdirSync(temporary, { recursive: true });
  return backend.wrap(boundary, network, ["/usr/bin/env", `TMPDIR=${temporary}`, ...command]);
}
