import { rmSync } from "node:fs";
import type { Conversation, Prefix } from "../core/conversation.ts";
import type { Emit } from "../core/events.ts";
import { Failure, describeError } from "../core/failure.ts";
import { formatBytes, plural } from "../core/text.ts";
import { belongsTo } from "../core/worktree.ts";
import type { SessionSummary } from "./catalog.ts";
import { FORMAT_VERSION, logPath, newSessionId } from "./format.ts";
import { Journal } from "./journal.ts";
import { Log } from "./log.ts";
import { memoryConversation } from "./memory.ts";
import { entriesOf, readHeader } from "./parse.ts";
import type { Header } from "./records.ts";
import { Session } from "./session.ts";

/** A fork that the disk will not take waits in memory, unless it is larger than this. */
const MOST_UNSAVED_FORK_BYTES = 32e6;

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

  async fork(): Promise<void> {
    await this.#switchTo(await forkSession(this.#store, this.current()));
  }

  sync(): void {
    for (const session of [this.#current, ...this.#behind]) {
      session?.journal?.sync();
    }
  }

  /** Rejects if the disk lacks part of a session. */
  async close(): Promise<void> {
    const sessions = [this.#current ?? [], ...this.#behind].flat();
    for (const session of sessions) {
      await closeSession(session);
    }
    const paths = sessions.filter(({ journal }) => journal?.failing).map(({ log }) => log.path);
    if (paths.length > 0) {
      throw new Failure(`The end of this session could not be saved to ${paths.join(" and ")}.`);
    }
  }

  async #switchTo(next: Session): Promise<void> {
    const previous = this.#current;
    this.#current = next;
    this.#behind.delete(next);
    if (previous?.journal?.failing) {
      this.#behind.add(previous);
    } else if (previous !== undefined) {
      await closeSession(previous);
    }
  }
}

interface Store {
  home: string;
  project: string;
  /** When false, sessions are read but nothing is written or locked. */
  saving: boolean;
  freshPrefix: () => Prefix;
  emit: Emit;
}

export function createSession(store: Store): Session {
  const id = newSessionId();
  const log = startLog(store, id);
  return new Session(id, log, journalFor(store, log), store.freshPrefix);
}

/** A copy of `origin`, with its checkpoints. */
export async function forkSession(store: Store, origin: Session): Promise<Session> {
  const id = newSessionId();
  if (!store.saving) {
    // Nothing leads back to a session that is not saved, so the fork takes its log over.
    return new Session(id, origin.log, undefined, store.freshPrefix);
  }
  const log = startLog(store, id, origin.id);
  const journal = new Journal(log, store.emit);
  try {
    for (const block of origin.log.blocks(readHeader(origin.log)?.end ?? 0)) {
      log.append(block);
      journal.flush();
      if (journal.failing && origin.log.size > MOST_UNSAVED_FORK_BYTES) {
        throw new Failure(
          `Nothing was forked: a copy of ${formatBytes(origin.log.size)} could not be saved.`,
        );
      }
    }
    return new Session(id, log, journal, store.freshPrefix);
  } catch (error) {
    await closeSession({ log, journal });
    rmSync(log.path, { force: true });
    throw error;
  }
}

export async function openSession(store: Store, id: string): Promise<Session> {
  const log = new Log(logPath(store.home, id));
  const journal = journalFor(store, log);
  try {
    journal?.claim();
    const header = readHeader(log.load());
    if (header === undefined && entriesOf(log).next().done) {
      throw new Failure(`${log.path} is not a session that plank can read.`);
    }
    if (log.isTorn()) {
      log.append(Buffer.from("\n"));
    }
    const session = new Session(id, log, journal, store.freshPrefix);
    for (const text of warningsAbout(session, header, store.project)) {
      store.emit({ type: "notice", level: "warning", text });
    }
    return session;
  } catch (error) {
    await closeSession({ log, journal });
    throw error instanceof Failure ? error : new Failure(`Cannot open ${log.path}: ${describeError(error)}`);
  }
}

async function closeSession({ log, journal }: Pick<Session, "log" | "journal">): Promise<void> {
  await journal?.close();
  log.close();
}

function startLog({ home, project }: Store, id: string, forkedFrom?: string): Log {
  const created = new Date().toISOString();
  const header: Header = { type: "session", version: FORMAT_VERSION, id, created, project, forkedFrom };
  const log = new Log(logPath(home, id));
  log.append(Buffer.from(`${JSON.stringify(header)}\n`));
  return log;
}

function journalFor({ saving, emit }: Store, log: Log): Journal | undefined {
  return saving ? new Journal(log, emit) : undefined;
}

function* warningsAbout(
  { damaged, log }: Session,
  header: Header | undefined,
  project: string,
): Generator<string> {
  if (damaged.length > 0) {
    yield `Skipped ${plural(damaged.length, "damaged record")} in ${log.path}, from line ${damaged[0]}. The rest is loaded.`;
  }
  if (header !== undefined && !belongsTo(project, header.project)) {
    yield `This session began in ${header.project}, and plank is now working in ${project}.`;
  }
}
