import { z } from "zod";
import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import { MAIN_LANE } from "../../core/engine.ts";
import { Failure } from "../../core/failure.ts";
import {
  type Effect,
  type StagedCall,
  type Tool,
  declareTool,
  defineTool,
  effectsOf,
} from "../../core/tool.ts";
import type { ResolvedCall, Turn } from "../../core/turn.ts";
import { type Worktree, branchOf, worktreeAt } from "../../core/worktree.ts";
import { findWorktreeDirectories } from "../../platform/worktree-folders.ts";
import type { JobTable } from "../shell/job.ts";
import { WorktreeManager } from "./manager.ts";
import {
  type WorktreeState,
  findWorktree,
  isRepository,
  listWorktrees,
  locateWorktree,
  nameWorktrees,
} from "./state.ts";

export interface Worktrees extends Feature {
  /** Subagents get their worktrees from it too. */
  manager: WorktreeManager;
}

const ENTER_WORKTREE = declareTool("EnterWorktree", { subject: "path", movesAgent: true });
const EXIT_WORKTREE = declareTool("ExitWorktree", { subject: "path", movesAgent: true });

/** Both tools change branches, folders and what the model may write, which no one path stands for. */
const effects = (): Effect[] => [{ kind: "unknown" }];

const HOW_TO_DISCARD = "Only if the user wants this work gone, pass discard_changes: true.";
const AFTER_REFUSAL = `Leave with action "keep". ${HOW_TO_DISCARD}`;

export function worktreesFeature(host: Host, state: WorktreeState, jobs: JobTable): Worktrees {
  const manager = new WorktreeManager(host, jobs);
  const tools = [enterWorktreeTool(host, state, manager), exitWorktreeTool(host, state, manager)];
  let announced = describe(undefined, state.origin);
  return {
    manager,
    stage: "worktrees",
    tools,
    commands: [
      {
        name: "worktree",
        usage: "[merge|remove NAME]",
        summary: "List the worktrees, or merge or remove one",
        run: async (argument) =>
          (await import("./command.ts")).runWorktreeCommand(host, state, manager, argument),
      },
    ],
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

function enterWorktreeTool(host: Host, state: WorktreeState, manager: WorktreeManager): Tool {
  return defineTool({
    name: ENTER_WORKTREE,
    description:
      "Move into a git worktree: a separate checkout on its own branch, made if it is new. Only when the user asks for a worktree.",
    args: z.object({ name: z.string() }),
    example: { name: "fix-parser" },
    works: () => isRepository(host.projectRoot),
    effects,
    async stage({ name }, { cwd, signal, turn }) {
      requireMainAgent(turn);
      const current = state.worktree;
      if (current !== undefined && current.name !== name && findWorktreeDirectories(current)) {
        throw new Failure(`you are in worktree '${current.name}'. Leave it with ExitWorktree first.`);
      }
      const worktree = locateWorktree(host, cwd, name);
      const branch = branchOf(worktree);
      const making = findWorktreeDirectories(worktree) ? "" : `git worktree add ${worktree.path} ${branch}\n`;
      return staged(`${making}cd ${worktree.path}`, async () => {
        const remarks = await manager.open(worktree, cwd, signal);
        state.moveTo(worktree);
        return [
          `Now in worktree '${name}': ${worktree.path}, on branch ${branch}.`,
          "Paths are relative to it. The main checkout is read-only, and its uncommitted changes are not here.",
          ...remarks,
        ].join("\n");
      });
    },
  });
}

function exitWorktreeTool(host: Host, state: WorktreeState, manager: WorktreeManager): Tool {
  return defineTool({
    name: EXIT_WORKTREE,
    description:
      "Leave the worktree, and keep or remove it with its branch. Removing unsaved work needs discard_changes.",
    args: z.object({
      action: z.enum(["keep", "remove"]),
      discard_changes: z.boolean().optional(),
      name: z.string().optional().describe("To remove one that you have left"),
    }),
    example: { action: "keep" },
    works: () => isRepository(host.projectRoot),
    effects,
    async stage({ action, discard_changes: discard = false, name }, { turn }) {
      requireMainAgent(turn);
      const { worktree, origin } = state;
      if (action === "remove" && name && name !== worktree?.name) {
        const other = findWorktree(host.home, state.folder, name);
        return staged(removalOf(other, discard), async () => {
          const branch = await manager.remove(other, discard, HOW_TO_DISCARD);
          return `Removed worktree '${other.name}'. ${branch}`;
        });
      }
      if (worktree === undefined) {
        const others = action === "remove" ? listWorktrees(host.home, origin) : [];
        const advice = others.length > 0 ? ` To remove one, pass its name. ${nameWorktrees(others)}` : "";
        throw new Failure(`you have entered no worktree, so there is none to leave.${advice}`);
      }
      const removing = action === "remove" && findWorktreeDirectories(worktree) !== undefined;
      return staged(`cd ${origin}${removing ? `\n${removalOf(worktree, discard)}` : ""}`, async () => {
        const outcome = removing
          ? `Removed worktree '${worktree.name}'. ${await manager.remove(worktree, discard, AFTER_REFUSAL)}`
          : describeKept(worktree);
        state.moveTo(undefined);
        return `${outcome}\nNow in ${origin}.`;
      });
    },
  });
}

function removalOf(worktree: Worktree, discard: boolean): string {
  return `git worktree remove ${discard ? "--force " : ""}${worktree.path}\ngit branch ${discard ? "-D" : "-d"} ${branchOf(worktree)}`;
}

/** Checked once the gate has judged the call, so that a refusal in plan mode names that mode. */
function requireMainAgent({ subagent }: Turn): void {
  if (subagent !== undefined) {
    throw new Failure("only the main agent enters or leaves a worktree. Work in the folder that you are in.");
  }
}

function describeKept(worktree: Worktree): string {
  return findWorktreeDirectories(worktree)
    ? `Kept worktree '${worktree.name}' in ${worktree.path}, on branch ${branchOf(worktree)}.`
    : `Worktree '${worktree.name}' was gone already. Its branch was left alone.`;
}

function staged(command: string, run: () => Promise<string>): StagedCall {
  return { preview: { kind: "command", command }, run: async () => ({ text: await run() }) };
}
