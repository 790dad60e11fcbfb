import { z } from "zod";
import type { Host } from "../../agent/host.ts";
import { Failure } from "../../core/failure.ts";
import { type Effect, type StagedCall, type Tool, declareTool, defineTool } from "../../core/tool.ts";
import type { Turn } from "../../core/turn.ts";
import { type Worktree, branchOf } from "../../core/worktree.ts";
import { findWorktreeDirectories } from "../../platform/worktree-folders.ts";
import type { WorktreeManager } from "./manager.ts";
import { type WorktreeState, isRepository, locateWorktree } from "./state.ts";

const ENTER_WORKTREE = declareTool("EnterWorktree", { subject: "path" });
const EXIT_WORKTREE = declareTool("ExitWorktree", { subject: "path" });

/** Both tools change branches, folders and what the model may write, which no one path stands for. */
const effects = (): Effect[] => [{ kind: "unknown" }];

const AFTER_REFUSAL =
  'Leave with action "keep". Only if the user wants this work gone, pass discard_changes: true.';

export function enterWorktreeTool(host: Host, state: WorktreeState, manager: WorktreeManager): Tool {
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
      const worktree = locateWorktree(cwd, name);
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

export function exitWorktreeTool(host: Host, state: WorktreeState, manager: WorktreeManager): Tool {
  return defineTool({
    name: EXIT_WORKTREE,
    description:
      "Leave the worktree, and keep or remove it with its branch. Removing unsaved work needs discard_changes.",
    args: z.object({ action: z.enum(["keep", "remove"]), discard_changes: z.boolean().optional() }),
    example: { action: "keep" },
    works: () => isRepository(host.projectRoot),
    effects,
    async stage({ action, discard_changes: discard = false }, { turn }) {
      requireMainAgent(turn);
      const { worktree, origin } = state;
      if (worktree === undefined) {
        throw new Failure("you have entered no worktree, so there is none to leave.");
      }
      const removing = action === "remove" && findWorktreeDirectories(worktree) !== undefined;
      const removal = `\ngit worktree remove ${discard ? "--force " : ""}${worktree.path}\ngit branch ${discard ? "-D" : "-d"} ${branchOf(worktree)}`;
      return staged(`cd ${origin}${removing ? removal : ""}`, async () => {
        const outcome = removing
          ? `Removed worktree '${worktree.name}'. ${await manager.remove(worktree, discard, AFTER_REFUSAL)}`
          : describeKept(worktree);
        state.moveTo(undefined);
        return `${outcome}\nNow in ${origin}.`;
      });
    },
  });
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
