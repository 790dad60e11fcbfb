import type { Host } from "../../agent/host.ts";
import { UsageError, describeError } from "../../core/failure.ts";
import type { Worktree } from "../../core/worktree.ts";
import type { WorktreeManager } from "./manager.ts";
import { type WorktreeState, findWorktree, listWorktrees, nameWorktrees } from "./state.ts";

const USAGE = "Use /worktree, /worktree merge NAME, or /worktree remove NAME [--force].";
const FORCE = "--force";

export async function runWorktreeCommand(
  host: Host,
  state: WorktreeState,
  manager: WorktreeManager,
  argument: string,
): Promise<string> {
  const words = argument.split(/\s+/).filter(Boolean);
  const force = words.includes(FORCE);
  const [verb = "list", name, ...extra] = words.filter((word) => word !== FORCE);
  if (verb === "list" && name === undefined && !force) {
    return list(host, state, manager);
  }
  if (extra.length > 0 || !(verb === "remove" || (verb === "merge" && !force))) {
    throw new UsageError(USAGE);
  }
  const worktree = name === undefined ? state.worktree : findWorktree(host.home, state.folder, name);
  if (worktree === undefined) {
    throw new UsageError(
      `Name the worktree to ${verb}. ${nameWorktrees(listWorktrees(host.home, state.folder))}`,
    );
  }
  return verb === "merge" ? merge(host, manager, worktree) : remove(host, state, manager, worktree, force);
}

async function list({ home }: Host, state: WorktreeState, manager: WorktreeManager): Promise<string> {
  const entries: string[] = [];
  for (const worktree of listWorktrees(home, state.folder)) {
    const work = await manager.findLosses(worktree).catch((error: unknown) => [describeError(error)]);
    const title = worktree.name + (worktree.path === state.worktree?.path ? " (the model is here)" : "");
    entries.push([title, worktree.path, ...(work.length > 0 ? work : ["no unsaved work"])].join("\n  "));
  }
  return (
    entries.join("\n") ||
    "There are no worktrees. Ask the model to work in one, or start plank with --worktree NAME."
  );
}

async function merge(host: Host, manager: WorktreeManager, worktree: Worktree): Promise<string> {
  const outcome = await manager.merge(worktree);
  tellModel(host, `The user ran /worktree merge. ${outcome}`);
  return `${outcome}\nTo remove it: /worktree remove ${worktree.name}`;
}

async function remove(
  host: Host,
  state: WorktreeState,
  manager: WorktreeManager,
  worktree: Worktree,
  force: boolean,
): Promise<string> {
  const { name, path } = worktree;
  const advice = `To take its commits: /worktree merge ${name}\nTo discard its work: /worktree remove ${name} ${FORCE}`;
  const branch = await manager.remove(worktree, force, advice);
  if (state.worktree?.path === path) {
    state.moveTo(undefined);
    tellModel(host, `The user removed worktree '${name}'. You are now in ${state.origin}.`);
  }
  return `Removed worktree '${name}'. ${branch}`;
}

/** A conversation that has not begun knows nothing that needs correcting. */
function tellModel(host: Host, text: string): void {
  const conversation = host.conversation();
  if (conversation.messages().length > 0) {
    conversation.append({ type: "note", text });
  }
}
