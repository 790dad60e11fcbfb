import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describeError } from "../../core/failure.ts";
import type { Boundary } from "../../core/sandbox.ts";

const PROBE_TIMEOUT_MS = 10_000;

/** One operating system's way of confining a command. */
export interface Backend {
  name: string;
  /** What the user can do when it does not start. */
  remedy: string;
  /** The argument list that runs `argv` within the boundary. */
  wrap(boundary: Boundary, network: boolean, argv: string[]): string[];
  /** Whether a wrapped command could write this real path. */
  allows(boundary: Boundary, path: string): boolean;
  /** The part of a root that is closed and holds this path, if there is one. It opens only by its own name. */
  closedOver?(boundary: Boundary, path: string): string | undefined;
}

/**
 * The roots apart from the git directories. Landlock cannot keep part of a folder closed, so a
 * workspace that is the home folder counts as its visible entries.
 */
export function commandRoots({ workspace, userHome, roots, grants }: Boundary): string[] {
  if (workspace === userHome) {
    return [...visibleEntries(userHome), ...roots, ...grants];
  }
  return [...(workspace === undefined ? [] : [workspace]), ...roots, ...grants];
}

export function withNoRoots(boundary: Boundary): Boundary {
  return { ...boundary, workspace: undefined, roots: [], grants: [], git: undefined };
}

export function visibleEntries(userHome: string): string[] {
  return readdirSync(userHome, { withFileTypes: true })
    .filter((entry) => !/^(\.|Library$)/.test(entry.name) && !entry.isSymbolicLink())
    .map((entry) => join(userHome, entry.name));
}

/** Why the backend cannot be relied on, if it cannot: it must start with the real rules, and refuse a write. */
export function probe(backend: Backend, boundary: Boundary, network: boolean): string | undefined {
  const forbidden = join(boundary.plankHome, `sandbox-probe-${process.pid}`);
  const attempt = ["/bin/sh", "-c", '(: > "$0") 2>/dev/null; exit 0', forbidden];
  try {
    const failure =
      failureOf(backend.wrap(boundary, network, ["/bin/sh", "-c", ":"])) ??
      failureOf(backend.wrap(withNoRoots(boundary), network, attempt));
    if (existsSync(forbidden)) {
      rmSync(forbidden);
      return "it let a forbidden write through";
    }
    return failure;
  } catch (error) {
    return describeError(error);
  }
}

function failureOf(argv: string[]): string | undefined {
  const { success, stderr, exitCode, signalCode } = Bun.spawnSync(argv, {
    cwd: "/",
    timeout: PROBE_TIMEOUT_MS,
  });
  const [message] = stderr.toString().trim().split("\n");
  return success
    ? undefined
    : message?.replace(/^plank sandbox: /, "") || `it ended with ${signalCode ?? exitCode}`;
}
