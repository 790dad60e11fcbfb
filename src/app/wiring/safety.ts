import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { PolicyGate } from "../../agent/gate.ts";
import type { Boundary } from "../../core/boundary.ts";
import type { Effect } from "../../core/tool.ts";
import { realPath } from "../../os/paths.ts";
import { findBoundary } from "../../os/sandbox/roots.ts";
import type { Action } from "../../policy/action.ts";
import { HOME_GRANT } from "../../policy/decide.ts";
import type { Configured, Safety } from "../host.ts";

export async function wireSafety({ settings, person, cwd, home }: Configured): Promise<Safety> {
  const approved = new Set<string>();
  let found: Boundary | undefined;
  const boundary = () => (found ??= findBoundary(cwd, home, []));
  const gate = new PolicyGate({
    person,
    resolve: resolveEffect,
    policy: () => ({
      mode: settings["safety.approve"],
      confined: settings["safety.sandbox"],
      boundary: boundary(),
      approved,
    }),
    remember({ key }) {
      approved.add(key);
      if (key === HOME_GRANT) {
        boundary().grants.push(boundary().plankHome);
      }
    },
  });
  return { gate, sandbox: { confine: (argv) => argv, explainDenial: () => undefined }, features: [] };
}

function resolveEffect(effect: Effect, cwd: string): Action[] {
  if (!("path" in effect)) {
    return [effect];
  }
  const { kind } = effect;
  const given = effect.path.replace(/^~(?=\/|$)/, homedir);
  const named = resolve(cwd, given);
  const path =
    kind === "delete" ? join(realPath(cwd, dirname(given)), basename(given)) : realPath(cwd, given);
  // The result of changing a file can quote it.
  const shown: Action[] = kind === "write" && existsSync(path) ? [{ kind: "read", path, named }] : [];
  return [{ kind, path, named }, ...shown];
}
