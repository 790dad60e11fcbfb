import type { Conversation } from "../../core/conversation.ts";
import { type FileChange, applyChanges } from "../../platform/files/change.ts";
import { hashOf } from "../../platform/files/entry.ts";
import type { Journal } from "../../platform/files/journal.ts";
import type { Copies } from "./copies.ts";
import { record } from "./history.ts";

export interface Workspace {
  cwd: string;
  copies: Copies;
  conversation(): Conversation;
}

const ERA_KEY = "changes.era";

function eraOf(reader: Conversation): number {
  return Number(reader.state(ERA_KEY) ?? 0);
}

/** State cannot be listed, so reads are forgotten by moving on to other keys. */
function seenKey(reader: Conversation, path: string): string {
  return `changes.seen${eraOf(reader) || ""}.${path}`;
}

/** A file whose text has left the prompt must be read again before it is overwritten. */
export function forgetReadsExcept(reader: Conversation, paths: string[]): void {
  const kept = new Map(paths.map((path) => [path, reader.state(seenKey(reader, path))]));
  reader.setState(ERA_KEY, eraOf(reader) + 1);
  for (const [path, hash] of kept) {
    reader.setState(seenKey(reader, path), hash);
  }
}

/** Keeps what was read and changed in the conversation, so that both follow resume, fork and rollback. */
export class ConversationJournal {
  readonly #workspace: Workspace;
  #turn: string | undefined;

  constructor(workspace: Workspace) {
    this.#workspace = workspace;
  }

  /** Changes from here on are undone together. */
  beginTurn(): void {
    this.#turn = undefined;
  }

  /** Each agent knows only what it has read itself, while `/undo` covers the changes of them all. */
  of(reader: Conversation): Journal {
    const hashSeen = (path: string) => reader.state(seenKey(reader, path));
    return {
      markSeen(path, bytes) {
        const hash = hashOf(bytes);
        if (hashSeen(path) !== hash) {
          reader.setState(seenKey(reader, path), hash);
        }
      },
      seen(path, bytes) {
        if (typeof hashSeen(path) !== "string") {
          return "never";
        }
        return hashSeen(path) === hashOf(bytes) ? "current" : "stale";
      },
      commit: (changes) => this.commit(changes),
    };
  }

  commit(changes: FileChange[]): void {
    const { cwd, copies } = this.#workspace;
    if (this.#turn === undefined) {
      copies.makeRoom();
    }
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
