import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Place } from "../../config/configured.ts";
import type { Conversation } from "../../core/conversation.ts";
import { UsageError } from "../../core/failure.ts";
import { type Worktree, worktreeAt, worktreeNamed } from "../../core/worktree.ts";
import { findProjectRoot } from "../../platform/paths.ts";

/** Holds the path of the worktree, or null once the conversation has left one. */
const STATE_KEY = "worktree";
const LONGEST_NAME = 64;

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

/** Where the worktree of this name belongs, seen from `cwd`. Worktrees lie side by side, never in one another. */
export function locateWorktree(cwd: string, name: string): Worktree {
  if (!isSafeName(name)) {
    throw new UsageError(
      `${JSON.stringify(name.slice(0, LONGEST_NAME + 1))} cannot name a worktree. Use up to ${LONGEST_NAME} ASCII letters, digits, "-", "_" and inner dots, as in "fix-parser".`,
    );
  }
  const root = worktreeAt(cwd)?.root ?? findProjectRoot(cwd);
  if (!isRepository(root)) {
    throw new UsageError(`${cwd} is not in a git repository, so it cannot have a worktree.`);
  }
  return worktreeNamed(root, name);
}
