import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import type { Settings } from "../../config/schema.ts";
import { Failure } from "../../core/failure.ts";
import type { JobTable } from "../shell/job-table.ts";
import type { Layout } from "./open.ts";
import type { Whereabouts } from "./whereabouts.ts";
import { Workshop } from "./workshop.ts";
import { worktreesFeature } from "./worktrees.ts";

export function openWorkshop(host: Host, jobs: JobTable): Workshop {
  return new Workshop({
    layout: () => layoutOf(host.settings),
    sandbox: host.sandbox,
    runningJobs: () => jobs.running(),
  });
}

export function wireWorktrees(host: Host, whereabouts: Whereabouts, workshop: Workshop): Feature[] {
  const feature = worktreesFeature(whereabouts, workshop, host.emit);
  const works = () => existsSync(join(host.projectRoot, ".git"));
  return [{ ...feature, tools: feature.tools?.map((tool) => ({ ...tool, works })) }];
}

/** Starting a subagent has no effect for the gate to judge, so the modes that change nothing are checked here. */
export function wireIsolation(
  { settings }: Host,
  workshop: Workshop,
  planning: () => boolean,
): Workshop["isolate"] {
  return async (label, cwd, signal) => {
    if (planning() || settings["safety.approve"] === "preview") {
      const mode = planning() ? "plan" : "preview";
      throw new Failure(`it needs a worktree, and none is made in ${mode} mode. Use another subagent.`);
    }
    return workshop.isolate(label, cwd, signal);
  };
}

export function layoutOf(settings: Settings): Layout {
  return {
    sparsePaths: settings["worktree.sparsePaths"],
    symlinkDirectories: settings["worktree.symlinkDirectories"],
  };
}
