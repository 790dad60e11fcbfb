import { existsSync } from "node:fs";
import { basename, join } from "node:path";
import type { Configured, Place } from "../../config/configured.ts";
import type { Conversation } from "../../core/conversation.ts";
import { UsageError } from "../../core/failure.ts";
import { listSome } from "../../core/text.ts";
import { isWithin } from "../../core/within.ts";
import { WORKTREES_FOLDER, type Worktree, worktreeAt, worktreeNamed } from "../../core/worktree.ts";
import { hashOf } from "../../platform/files/entry.ts";
import { findGitDirectories, linkedWorktrees } from "../../platform/git-directories.ts";
import { findProjectRoot, realPath } from "../../platform/paths.ts";
import { loadOuterFolders } from "../../platform/worktree-folders.ts";

/** Holds the path of the worktree, or null once the conversation has left one. */
const STATE_KEY = "worktree";
const LONGEST_NAME = 64;
const MOST_NAMES = 20;

/** Where the main agent works. The conversation holds it, so it follows resume, fork and rollback. */
export class WorktreeState {
  /** The folder that plank was started in, which leaving a worktree returns to. */
  readonly origin: string;
  readonly #conversation: () => Conversation;
  /** The worktree that new conversations begin in. */
  readonly #initial: Worktree | undefined;

  constructor(conversation: () => Conversation, { cwd, launch }: Place) {
    this.#conversation = conversation;
    this.origin = launch?.from ?? cwd;
    this.#initial = launch?.worktree;
  }

  get worktree(): Worktree | undefined {
    const stored = this.#conversation().state(STATE_KEY);
    if (stored === undefined) {
      return this.#initial;
    }
    return typeof stored === "string" ? worktreeAt(stored) : undefined;
  }

  get folder(): string {
    return this.worktree?.path ?? this.origin;
  }

  moveTo(worktree: Worktree | undefined): void {
    moveConversation(this.#conversation(), worktree);
  }
}

export function moveConversation(conversation: Conversation, worktree: Worktree | undefined): void {
  const path = worktree?.path ?? null;
  if (conversation.state(STATE_KEY) !== path) {
    conversation.setState(STATE_KEY, path);
  }
}

/** Such a name is one folder, the end of one branch's name, and never a flag. */
export function isSafeName(name: string): boolean {
  return name.length <= LONGEST_NAME && /^\w[\w.-]*$/.test(name) && !/\.\.|\.$|\.lock$/i.test(name);
}

export function isRepository(root: string): boolean {
  return existsSync(join(root, ".git"));
}

/** The checkout that worktrees are made from, seen from `cwd`. They lie side by side, never in one another. */
function mainCheckoutOf(cwd: string): string {
  const root = worktreeAt(cwd)?.root ?? findProjectRoot(cwd);
  if (!isRepository(root)) {
    throw new UsageError(`${cwd} is not in a git repository, so it cannot have a worktree.`);
  }
  return root;
}

/** plank's worktrees that git knows of, by name. The folder of one may be gone. */
export function listWorktrees(home: string, cwd: string): Worktree[] {
  // Another plank may have made one since this one started.
  loadOuterFolders(home);
  const root = mainCheckoutOf(cwd);
  const git = findGitDirectories(root);
  return (git ? linkedWorktrees(git) : []).flatMap((path) => {
    const worktree = worktreeAt(path);
    return worktree?.root === root && worktree.path === path && isSafeName(worktree.name) ? [worktree] : [];
  });
}

/** Throws unless there is a worktree of this name. */
export function findWorktree(home: string, cwd: string, name: string): Worktree {
  const worktrees = listWorktrees(home, cwd);
  const found = worktrees.find((worktree) => worktree.name === name);
  if (found === undefined) {
    const shown = JSON.stringify(name.slice(0, LONGEST_NAME + 1));
    throw new UsageError(`No worktree is named ${shown}. ${nameWorktrees(worktrees)}`);
  }
  return found;
}

export function nameWorktrees(worktrees: Worktree[]): string {
  const names = worktrees.map(({ name }) => name);
  return names.length === 0 ? "There are none." : `There are: ${listSome(names, MOST_NAMES)}.`;
}

/** Where the worktree of this name is, or else where a new one belongs. */
export function locateWorktree(
  { home, settings }: Pick<Configured, "home" | "settings">,
  cwd: string,
  name: string,
): Worktree {
  if (!isSafeName(name)) {
    throw new UsageError(
      `${JSON.stringify(name.slice(0, LONGEST_NAME + 1))} cannot name a worktree. Use up to ${LONGEST_NAME} ASCII letters, digits, "-", "_" and inner dots, as in "fix-parser".`,
    );
  }
  const existing = listWorktrees(home, cwd).find((worktree) => worktree.name === name);
  const root = mainCheckoutOf(cwd);
  return existing ?? worktreeNamed(root, name, outerFolder(root, settings["worktree.dir"]));
}

/** Each repository gets a folder of its own in `worktree.dir`, so that one setting serves them all. */
function outerFolder(root: string, written: string | undefined): string | undefined {
  const parent = written === undefined ? undefined : realPath(root, written);
  if (parent === undefined || parent === join(root, WORKTREES_FOLDER)) {
    return undefined;
  }
  if (isWithin(root, parent)) {
    throw new UsageError(
      `worktree.dir is ${parent}, inside the repository, where its tests and searches would find every file twice. Choose a folder outside it, such as ".." or "~/worktrees".`,
    );
  }
  return join(parent, `${basename(root).replace(/^\.+/, "")}-${hashOf(Buffer.from(root)).slice(0, 8)}`);
}
