import { existsSync, mkdirSync, readdirSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, relative } from "node:path";
import type { Boundary } from "../../core/sandbox.ts";
import { isWithin } from "../../core/within.ts";
import { unpackBundle } from "../../platform/assets.ts";
import { listEntries, realPath } from "../../platform/paths.ts";
import { type Backend, commandRoots } from "./backend.ts";

/** Sinks, terminals, shared memory and GPUs. Disks stay closed. */
const DEVICES = /^(null|zero|full|u?random|tty|ptmx|pts|shm|mqueue|dri|kfd|dxg|nvidia.*)$/;

/** What a linked worktree writes in the directory that it shares. The hooks and configuration lie beside these. */
const SHARED_GIT_FOLDERS = ["objects", "refs", "reftable", "logs", "lfs", "rr-cache"];

/** Each is an argument of the launcher. */
const MOST_ENTRIES = 2000;

export function landlock(plankHome: string): Backend {
  let devices: string[] | undefined;
  let launcher: string | undefined;
  const writable = (boundary: Boundary) => {
    devices ??= readdirSync("/dev").flatMap((name) => (DEVICES.test(name) ? [`/dev/${name}`] : []));
    return [
      ...commandRoots({ ...boundary, roots: rootsBesideMainCheckout(boundary) }),
      ...gitRoots(boundary),
      ...devices,
    ];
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
      return [
        launcher,
        ...(network ? [] : ["--no-network"]),
        ...grants,
        "--",
        ...withTempFolder(boundary),
        ...argv,
      ];
    },
  };
}

/** Landlock cannot close part of a root, so one that holds the main checkout counts as all else that it holds. */
function rootsBesideMainCheckout({ roots, mainCheckout }: Boundary): string[] {
  return roots.flatMap((root) =>
    mainCheckout !== undefined && isWithin(root, mainCheckout) ? entriesBeside(root, mainCheckout) : [root],
  );
}

function entriesBeside(folder: string, closed: string): string[] {
  if (folder === closed) {
    return [];
  }
  const [step = ""] = relative(folder, closed).split("/");
  const entries = listEntries(folder);
  const others = entries.filter((entry) => entry.name !== step && (entry.isDirectory() || entry.isFile()));
  const paths = others.slice(0, MOST_ENTRIES).map(({ name }) => join(folder, name));
  return [...paths, ...entriesBeside(join(folder, step), closed)];
}

/** A temp folder that holds the main checkout takes no new entries, so commands are pointed at another. */
function withTempFolder({ mainCheckout }: Boundary): string[] {
  const isSplit = (folder: string) =>
    mainCheckout !== undefined && isWithin(realPath("/", folder), mainCheckout);
  const spare = isSplit(tmpdir()) ? ["/var/tmp", "/tmp"].find((folder) => !isSplit(folder)) : undefined;
  return spare === undefined ? [] : ["/usr/bin/env", `TMPDIR=${spare}`];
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
