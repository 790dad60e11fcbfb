import { readdirSync } from "node:fs";
import { join } from "node:path";
import type { Boundary } from "../../core/boundary.ts";

/** One operating system's way of confining a command. */
export interface Backend {
  name: string;
  /** What the user can do when it does not start. */
  remedy: string;
  /** The argument list that runs `argv` within the boundary. */
  wrap(boundary: Boundary, network: boolean, argv: string[]): string[];
  /** Whether a wrapped command could write this real path. */
  allows(boundary: Boundary, path: string): boolean;
}

/**
 * The roots apart from the git directories. Landlock cannot keep part of a folder closed, so a
 * workspace that is the home folder counts as its visible entries.
 */
export function commandRoots({ workspace, userHome, roots, grants }: Boundary): string[] {
  if (workspace === userHome) {
    const entries = readdirSync(userHome, { withFileTypes: true });
    const visible = entries.filter((entry) => !/^(\.|Library$)/.test(entry.name) && !entry.isSymbolicLink());
    return [...visible.map((entry) => join(userHome, entry.name)), ...roots, ...grants];
  }
  return [...(workspace === undefined ? [] : [workspace]), ...roots, ...grants];
}
