import { readFileSync } from "node:fs";
import type { Conversation, Prefix } from "../core/conversation.ts";
import type { Emit } from "../core/events.ts";
import { Failure, describeError } from "../core/failure.ts";
import { plural } from "../core/text.ts";
import { belongsTo } from "../core/worktree.ts";
import type { SessionSummary } from "./catalog.ts";
import { FORMAT_VERSION, logPath, newSessionId } from "./format.ts";
import { Journal } from "./journal.ts";
import { memoryConversation } from "./memory.ts";
import type { ParsedLog } from "./parse.ts";
import type { Header } from "./records.ts";
import { Session } from "./session.ts";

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

export interface Store {
  home: string;
  project: string;
  /** When false, sessions are read but nothing is written or locked. */
  saving: boolean;
  freshPrefix: () => Prefix;
  emit: Emit;
}

/** A new session, which is empty or a copy of `origin` with its checkpoints. */
export function createSession(store: Store, origin?: Session): Session {
  const id = newSessionId();
  const header: Header = {
    type: "session",
    version: FORMAT_VERSION,
    id,
    created: new Date().toISOString(),
    project: store.project,
    forkedFrom: origin?.id,
  };
  const nodes = origin?.nodes ?? [];
  const journal = journalFor(store, id);
  for (const record of [header, ...nodes.map((node) => node.entry)]) {
    journal?.queue(`${JSON.stringify(record)}\n`);
  }
  if (origin?.started) {
    journal?.flush();
  }
  return new Session(id, [...nodes], journal, store.freshPrefix);
}

export async function openSession(store: Store, id: string): Promise<Session> {
  const { parseLog } = await import("./parse.ts");
  const path = logPath(store.home, id);
  const journal = journalFor(store, id);
  try {
    journal?.claim();
    const log = parseLog(readFileSync(path), path);
    if (log.torn) {
      journal?.queue("\n");
    }
    for (const text of warningsAbout(log, path, store.project)) {
      store.emit({ type: "notice", level: "warning", text });
    }
    return new Session(id, log.nodes, journal, store.freshPrefix);
  } catch (error) {
    await journal?.close();
    throw error instanceof Failure ? error : new Failure(`Cannot open ${path}: ${describeError(error)}`);
  }
}

function journalFor({ home, saving, emit }: Store, id: string): Journal | undefined {
  return saving ? new Journal(logPath(home, id), emit) : undefined;
}

function* warningsAbout({ header, damaged }: ParsedLog, path: string, project: string): Generator<string> {
  if (damaged.length > 0) {
    yield `Skipped ${plural(damaged.length, "damaged record")} in ${path}, from line ${damaged[0]}. The rest is loaded.`;
  }
  if (header !== undefined && !belongsTo(project, header.project)) {
    yield `This session began in ${header.project}, and plank is now working in ${project}.`;
  }
}
