import type { Settings } from "../../config/schema.ts";
import type { Feature } from "../../core/feature.ts";
import type { Layout } from "../../features/worktrees/open.ts";
import type { Whereabouts } from "../../features/worktrees/whereabouts.ts";
import { Workshop } from "../../features/worktrees/workshop.ts";
import { worktreesFeature } from "../../features/worktrees/worktrees.ts";
import type { Host } from "../host.ts";

export function openWorkshop(host: Host): Workshop {
  return new Workshop({
    layout: () => layoutOf(host.settings),
    sandbox: host.sandbox,
    runningJobs: () => host.jobTables.flatMap((table) => table.running()),
  });
}

export function wireWorktrees(host: Host, whereabouts: Whereabouts, workshop: Workshop): Feature[] {
  return [worktreesFeature(whereabouts, workshop, host.emit)];
}

export function layoutOf(settings: Settings): Layout {
  return {
    sparsePaths: settings["worktree.sparsePaths"],
    symlinkDirectories: settings["worktree.symlinkDirectories"],
  };
}
