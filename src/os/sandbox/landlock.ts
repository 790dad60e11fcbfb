import { existsSync, mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import type { Boundary } from "../../core/boundary.ts";
import { isWithin } from "../../core/within.ts";
import { unpackBundle } from "../assets.ts";
import { type Backend, commandRoots } from "./backend.ts";

/** Sinks, terminals, shared memory and GPUs. Disks stay closed. */
const DEVICES = /^(null|zero|full|u?random|tty|ptmx|pts|shm|mqueue|dri|kfd|dxg|nvidia.*)$/;

/** What a linked worktree writes in the directory that it shares. The hooks and configuration lie beside these. */
const SHARED_GIT_FOLDERS = ["objects", "refs", "reftable", "logs", "lfs", "rr-cache"];

export function landlock(plankHome: string): Backend {
  let devices: string[] | undefined;
  let launcher: string | undefined;
  const writable = (boundary: Boundary) => {
    devices ??= readdirSync("/dev").flatMap((name) => (DEVICES.test(name) ? [`/dev/${name}`] : []));
    return [...commandRoots(boundary), ...gitRoots(boundary), ...devices];
  };
  return {
    name: "Landlock",
    remedy:
      "It needs Linux 6.2 or later with Landlock enabled, and a container must permit its system calls.",
    allows: (boundary, path) => writable(boundary).some((root) => isWithin(root, path)),
    wrap(boundary, network, argv) {
      if (launcher === undefined || !existsSync(launcher)) {
        launcher = join(unpackBundle(plankHome, "sandbox"), "confine");
      }
      ensureReflogFolder(boundary);
      const grants = writable(boundary).flatMap((path) => ["--write", path]);
      return [launcher, ...(network ? [] : ["--no-network"]), ...grants, "--", ...argv];
    },
  };
}

function gitRoots({ git }: Boundary): string[] {
  if (git === undefined) {
    return [];
  }
  const shared = git.own === git.common ? [] : SHARED_GIT_FOLDERS.map((name) => join(git.common, name));
  return [git.own, ...shared];
}

/** A bare repository has none, and the first commit in one of its worktrees would need to make it. */
function ensureReflogFolder({ git }: Boundary): void {
  try {
    if (git !== undefined && git.own !== git.common) {
      mkdirSync(join(git.common, "logs"));
    }
  } catch {
    // It exists, or the repository is read-only.
  }
}
