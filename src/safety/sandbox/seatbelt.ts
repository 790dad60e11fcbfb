import { join } from "node:path";
import { MCP_LOGINS_FOLDER } from "../../core/mcp-server.ts";
import type { Boundary } from "../../core/sandbox.ts";
import { isWithin } from "../../core/within.ts";
import { type Backend, commandRoots } from "./backend.ts";

/** A later layer overrides an earlier one, as later rules do in a profile. */
interface Layer {
  name: string;
  verdict: "allow" | "deny";
  paths: string[];
}

const OPENING = `(version 1)
(allow default)
; Each of these would start a program outside the sandbox.
(deny lsopen)
(deny appleevent-send)
(deny job-creation)
; ps is setuid, and no setuid program starts inside a sandbox. It writes no file and starts no program.
(allow process-exec (literal "/bin/ps") (with no-sandbox))
(deny file-write*)
(allow file-write*
  (literal "/dev/null")
  (literal "/dev/zero")
  (literal "/dev/tty")
  (literal "/dev/ptmx")
  (literal "/dev/dtracehelper")
  (subpath "/dev/fd")
  (regex #"^/dev/ttys[0-9]+$"))`;

const NO_NETWORK = `(deny network-outbound (remote ip "*:*"))
(deny network-inbound (local ip "*:*"))
(deny network-bind (local ip "*:*"))
(deny network-outbound (literal "/private/var/run/mDNSResponder"))`;

export const seatbelt: Backend = {
  name: "Seatbelt",
  remedy: "It cannot start inside another sandbox; run plank from an ordinary terminal.",
  allows(boundary, path) {
    const deciding = layersOf(boundary).findLast(({ paths }) => paths.some((root) => isWithin(root, path)));
    return deciding?.verdict === "allow";
  },
  closedOver: (boundary, path) => gitControl(boundary).find((closed) => isWithin(closed, path)),
  /** Paths travel as parameters, so no character in one can change the profile. */
  wrap(boundary, network, argv) {
    const layers = layersOf(boundary).filter(({ paths }) => paths.length > 0);
    const parameters = layers.flatMap(({ name, paths }) =>
      paths.map((path, index) => `-D${name}_${index}=${path}`),
    );
    const rules = [OPENING, ...layers.map(ruleFor), ...(network ? [] : [NO_NETWORK])];
    rules.push(`(deny file-read* file-write* (subpath (param "MCP_LOGINS")))`);
    parameters.push(`-DMCP_LOGINS=${join(boundary.plankHome, MCP_LOGINS_FOLDER)}`);
    if (boundary.git !== undefined && !openedInGit(boundary).includes(boundary.git.common)) {
      // Otherwise a command could rename the directory, change its hooks and rename it back.
      rules.push(`(deny file-write-unlink (literal (param "GIT_DIRECTORY")))`);
      parameters.push(`-DGIT_DIRECTORY=${boundary.git.common}`);
    }
    return ["/usr/bin/sandbox-exec", "-p", rules.join("\n"), ...parameters, "--", ...argv];
  },
};

function layersOf(boundary: Boundary): Layer[] {
  const { git, plankHome } = boundary;
  const roots = [...commandRoots(boundary), ...(git ? [git.common] : [])];
  return [
    { name: "ROOT", verdict: "allow", paths: roots },
    ...mainCheckoutLayers(boundary, roots),
    { name: "PLANK_HOME", verdict: "deny", paths: [plankHome] },
    { name: "GRANT", verdict: "allow", paths: roots.filter((root) => isWithin(plankHome, root)) },
    { name: "GIT_CONTROL", verdict: "deny", paths: gitControl(boundary) },
    { name: "GIT_GRANT", verdict: "allow", paths: openedInGit(boundary) },
  ];
}

function gitControl({ git }: Boundary): string[] {
  if (git === undefined) {
    return [];
  }
  const { own, common } = git;
  return [
    join(common, "hooks"),
    join(common, "config"),
    join(own, "config.worktree"),
    join(own, "commondir"),
  ];
}

/** What the user has opened by naming the git directory or a part of it. A folder above it does not count. */
function openedInGit({ git, roots, grants }: Boundary): string[] {
  return git ? [...roots, ...grants].filter((root) => isWithin(git.common, root)) : [];
}

function mainCheckoutLayers({ mainCheckout, grants }: Boundary, roots: string[]): Layer[] {
  if (mainCheckout === undefined) {
    return [];
  }
  const inner = roots.filter((root) => root !== mainCheckout && isWithin(mainCheckout, root));
  return [
    { name: "MAIN_CHECKOUT", verdict: "deny", paths: [mainCheckout] },
    { name: "WORKTREE", verdict: "allow", paths: [...inner, ...grants] },
  ];
}

/** `subpath` alone does not stop a missing path from being created. */
function ruleFor({ name, verdict, paths }: Layer): string {
  const filters = paths.map(
    (_, index) => `\n  (literal (param "${name}_${index}")) (subpath (param "${name}_${index}"))`,
  );
  return `(${verdict} file-write*${filters.join("")})`;
}
