import type { Conversation } from "../core/conversation.ts";
import type { SessionSummary } from "./catalog.ts";
import { memoryConversation } from "./memory.ts";
import type { Session } from "./session.ts";
import { type Store, createSession, openSession } from "./store.ts";

/** Holds the session in use. A switch that fails leaves that session as it was. */
export class SessionKeeper {
  readonly #store: Store;
  #current: Session | undefined;
  #buildingPrefix = false;
  /** Sessions that were left while the disk would not take them. They stay open, to catch up. */
  readonly #behind = new Set<Session>();

  constructor(store: Store) {
    const freshPrefix = () => {
      this.#buildingPrefix = true;
      try {
        return store.freshPrefix();
      } finally {
        this.#buildingPrefix = false;
      }
    };
    this.#store = { ...store, freshPrefix };
  }

  current(): Session {
    this.#current ??= createSession(this.#store);
    return this.#current;
  }

  /** Building a prefix can consult the policy, which reads the session's state. The first session has none yet. */
  conversation(): Conversation {
    const isOpening = this.#current === undefined && this.#buildingPrefix;
    return isOpening ? memoryConversation({ system: "", tools: [], project: "" }) : this.current();
  }

  async list(): Promise<Iterable<SessionSummary>> {
    const { listSessions } = await import("./catalog.ts");
    return listSessions(this.#store.home, this.#store.project);
  }

  /** Takes an id or a unique opening of one. Returns false if that is the session in use. */
  async resume(typed: string): Promise<boolean> {
    const { findSession } = await import("./catalog.ts");
    const id = findSession(this.#store.home, typed);
    if (id === this.#current?.id) {
      return false;
    }
    const behind = [...this.#behind].find((session) => session.id === id);
    await this.#switchTo(behind ?? (await openSession(this.#store, id)));
    return true;
  }

  startNew(): Promise<void> {
    return this.#switchTo(createSession(this.#store));
  }

  fork(): Promise<void> {
    return this.#switchTo(createSession(this.#store, this.current()));
  }

  sync(): void {
    for (const session of [this.#current, ...this.#behind]) {
      session?.journal?.sync();
    }
  }

  async close(): Promise<void> {
    for (const session of [this.#current, ...this.#behind]) {
      await session?.journal?.close();
    }
  }

  async #switchTo(next: Session): Promise<void> {
    const previous = this.#current;
    this.#current = next;
    this.#behind.delete(next);
    if (previous?.journal?.failing) {
      this.#behind.add(previous);
    } else {
      await previous?.journal?.close();
    }
  }
}
