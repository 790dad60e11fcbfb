import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Boundary } from "../../core/boundary.ts";
import { describeError } from "../../core/failure.ts";
import type { Backend } from "./backend.ts";

const PROBE_TIMEOUT_MS = 10_000;

/** Why the backend cannot be relied on, if it cannot: it must start with the real rules, and refuse a write. */
export function probe(backend: Backend, boundary: Boundary, network: boolean): string | undefined {
  const forbidden = join(boundary.plankHome, `sandbox-probe-${process.pid}`);
  const closed = { ...boundary, workspace: undefined, roots: [], grants: [], git: undefined };
  const attempt = ["/bin/sh", "-c", '(: > "$0") 2>/dev/null; exit 0', forbidden];
  try {
    const failure =
      run(backend.wrap(boundary, network, ["/bin/sh", "-c", ":"])) ??
      run(backend.wrap(closed, network, attempt));
    if (existsSync(forbidden)) {
      rmSync(forbidden);
      return "it let a forbidden write through";
    }
    return failure;
  } catch (error) {
    return describeError(error);
  }
}

function run(argv: string[]): string | undefined {
  const { success, stderr, exitCode, signalCode } = Bun.spawnSync(argv, {
    cwd: "/",
    timeout: PROBE_TIMEOUT_MS,
  });
  const [message] = stderr.toString().trim().split("\n");
  return success
    ? undefined
    : message?.replace(/^plank sandbox: /, "") || `it ended with ${signalCode ?? exitCode}`;
}
