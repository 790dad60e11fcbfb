import type { Conversation } from "../../core/conversation.ts";
import { type Worktree, worktreeAt } from "../../core/worktree.ts";

/** Holds the path of the worktree, or null once the conversation has left one. */
const STATE_KEY = "worktree";

/** Where the main agent works. The conversation holds it, so it follows resume, fork and rollback. */
export class Whereabouts {
  /** The folder that plank was started in, which leaving a worktree returns to. */
  readonly origin: string;
  readonly #conversation: () => Conversation;
  /** The worktree that new conversations begin in. */
  readonly #initial: Worktree | undefined;

  constructor(conversation: () => Conversation, origin: string, initial: Worktree | undefined) {
    this.#conversation = conversation;
    this.origin = origin;
    this.#initial = initial;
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
