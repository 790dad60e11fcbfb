import type { Conversation } from "../../core/conversation.ts";
import { type FileChange, applyChanges } from "../../os/files/change.ts";
import { hashOf } from "../../os/files/entry.ts";
import type { Journal } from "../../os/files/journal.ts";
import type { Copies } from "./copies.ts";
import { record } from "./history.ts";

export interface Workspace {
  cwd: string;
  copies: Copies;
  conversation(): Conversation;
}

/** Keeps what was read and changed in the conversation, so that both follow resume, fork and rollback. */
export class ConversationJournal implements Journal {
  readonly #workspace: Workspace;
  #turn: string | undefined;

  constructor(workspace: Workspace) {
    this.#workspace = workspace;
  }

  /** Changes from here on are undone together. */
  beginTurn(): void {
    this.#turn = undefined;
  }

  markSeen(path: string, bytes: Uint8Array): void {
    if (this.seen(path, bytes) !== "current") {
      this.#workspace.conversation().setState(`changes.seen.${path}`, hashOf(bytes));
    }
  }

  seen(path: string, bytes: Uint8Array): "current" | "stale" | "never" {
    const hash = this.#workspace.conversation().state(`changes.seen.${path}`);
    if (typeof hash !== "string") {
      return "never";
    }
    return hash === hashOf(bytes) ? "current" : "stale";
  }

  commit(changes: FileChange[]): void {
    const { cwd, copies } = this.#workspace;
    const transitions = changes.map(({ path, before, after, ownFolder }) => ({
      path,
      before: before && copies.keep(before),
      after: after && copies.keep(after),
      ownFolder,
    }));
    applyChanges(changes, cwd);
    this.#turn ??= crypto.randomUUID();
    record(this.#workspace.conversation(), this.#turn, transitions);
  }
}
