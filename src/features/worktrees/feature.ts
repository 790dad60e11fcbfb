import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import { MAIN_LANE } from "../../core/engine.ts";
import { Failure } from "../../core/failure.ts";
import { effectsOf } from "../../core/tool.ts";
import type { ResolvedCall } from "../../core/turn.ts";
import { type Worktree, branchOf, worktreeAt } from "../../core/worktree.ts";
import { findWorktreeDirectories } from "../../platform/worktree-folders.ts";
import type { JobTable } from "../shell/job-table.ts";
import { WorktreeManager } from "./manager.ts";
import type { WorktreeState } from "./state.ts";
import { enterWorktreeTool, exitWorktreeTool } from "./tools.ts";

export interface Worktrees extends Feature {
  /** Subagents get their worktrees from it too. */
  manager: WorktreeManager;
}

export function worktreesFeature(host: Host, state: WorktreeState, jobs: JobTable): Worktrees {
  const manager = new WorktreeManager(host, jobs);
  const tools = [enterWorktreeTool(host, state, manager), exitWorktreeTool(host, state, manager)];
  let announced = describe(undefined, state.origin);
  return {
    manager,
    stage: "worktrees",
    tools,
    /** A session that began in a worktree records it, so that it returns there however it is resumed. */
    async beforeTurn({ lane }) {
      if (lane === MAIN_LANE && state.worktree !== undefined) {
        state.moveTo(state.worktree);
      }
    },
    async aroundCall(call, next, { cwd }) {
      const worktree = cwd === state.origin ? undefined : worktreeAt(cwd);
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
      const { worktree, origin } = state;
      const text = describe(worktree, origin);
      if (text !== announced) {
        announced = text;
        host.emit({ type: "notice", text, level: worktree && isGone(worktree) ? "warning" : undefined });
      }
    },
    survivesCompaction({ subagent }) {
      const { worktree, origin } = state;
      // A subagent may be somewhere else, and cannot leave.
      return worktree && !subagent ? `${describe(worktree, origin)} ExitWorktree leaves it.` : undefined;
    },
    status() {
      const { worktree } = state;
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
