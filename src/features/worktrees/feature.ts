import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import type { Settings } from "../../config/schema.ts";
import { MAIN_LANE } from "../../core/engine.ts";
import type { Emit } from "../../core/events.ts";
import { Failure } from "../../core/failure.ts";
import { effectsOf } from "../../core/tool.ts";
import type { ResolvedCall } from "../../core/turn.ts";
import { type Worktree, branchOf, worktreeAt } from "../../core/worktree.ts";
import { findWorktreeDirectories } from "../../platform/worktree-folders.ts";
import type { JobTable } from "../shell/job-table.ts";
import { Workshop } from "./manager.ts";
import type { Layout } from "./open.ts";
import type { Whereabouts } from "./state.ts";
import { enterWorktreeTool, exitWorktreeTool } from "./tools.ts";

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

export function worktreesFeature(whereabouts: Whereabouts, workshop: Workshop, emit: Emit): Feature {
  const tools = [enterWorktreeTool(whereabouts, workshop), exitWorktreeTool(whereabouts, workshop)];
  let announced = describe(undefined, whereabouts.origin);
  return {
    stage: "worktrees",
    tools,
    /** A session that began in a worktree records it, so that it returns there however it is resumed. */
    async beforeTurn({ lane }) {
      if (lane === MAIN_LANE && whereabouts.worktree !== undefined) {
        whereabouts.moveTo(whereabouts.worktree);
      }
    },
    async aroundCall(call, next, { cwd }) {
      const worktree = cwd === whereabouts.origin ? undefined : worktreeAt(cwd);
      if (worktree && !tools.includes(call.tool) && usesFolder(call) && isGone(worktree)) {
        throw new Failure(
          `${describeGone(worktree)} Tell the user. EnterWorktree with that name makes it again, and ExitWorktree returns to the main checkout.`,
        );
      }
      return next(call);
    },
    /** A tool, a resume, a rollback and `/new` can each move the agent. */
    observe({ type }) {
      if (type !== "session" && type !== "end") {
        return;
      }
      const { worktree, origin } = whereabouts;
      const text = describe(worktree, origin);
      if (text !== announced) {
        announced = text;
        emit({ type: "notice", text, level: worktree && isGone(worktree) ? "warning" : undefined });
      }
    },
    survivesCompaction({ subagent }) {
      const { worktree, origin } = whereabouts;
      // A subagent may be somewhere else, and cannot leave.
      return worktree && !subagent ? `${describe(worktree, origin)} ExitWorktree leaves it.` : undefined;
    },
    status() {
      const { worktree } = whereabouts;
      return worktree && `worktree ${worktree.name}`;
    },
  };
}

function usesFolder({ tool, args }: ResolvedCall): boolean {
  return effectsOf(tool, args).some(({ kind }) => kind !== "network" && kind !== "memory");
}

function isGone(worktree: Worktree): boolean {
  return findWorktreeDirectories(worktree) === undefined;
}

function describeGone({ name, path }: Worktree): string {
  return `worktree '${name}' is gone from ${path}, and the main checkout does not stand in for it.`;
}

function describe(worktree: Worktree | undefined, origin: string): string {
  if (worktree === undefined) {
    return `Working in ${origin}.`;
  }
  return isGone(worktree)
    ? `This session's ${describeGone(worktree)} Ask the model to enter it again or to leave it.`
    : `Working in worktree '${worktree.name}': ${worktree.path}, on branch ${branchOf(worktree)}.`;
}
