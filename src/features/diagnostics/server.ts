import { Failure, describeError } from "../../core/failure.ts";
import { waitFor } from "../../core/waiting.ts";
import type { KeeperOptions } from "../../platform/keeper.ts";
import { Client } from "./client.ts";
import type { Definition } from "./definitions.ts";
import { type Diagnostic, SEVERITY } from "./protocol.ts";
import { Session, type Source } from "./session.ts";
import { type Snapshot, takeSnapshot } from "./snapshot.ts";

const MOST_RESTARTS = 3;
/** A request fails as the pipe closes, a moment before the exit status is known. */
const EXIT_STATUS_WAIT_MS = 150;

export interface Findings {
  source: Source;
  diagnostics: Diagnostic[];
  /** Other files in which a check of the whole project found errors. */
  failingFiles: string[];
  warning: string | undefined;
  /** False if more may follow. */
  isConclusive: boolean;
}

/** Why a file was not checked. */
export interface Unchecked {
  status: "starting" | "analyzing" | "timed out" | "crashed" | "failed" | "missing" | "untrusted";
  detail: string;
}

/** One server for one root, through all of its runs. It takes one question at a time. */
export class Server {
  readonly definition: Definition;
  readonly root: string;
  /** All of it is looked at for changes, since a file may import from outside the root. */
  readonly #checkout: string;
  readonly #launch: () => KeeperOptions;
  #session: Session | undefined;
  #crashes = 0;
  #lastCrash = "";
  #queue: Promise<unknown> = Promise.resolve();
  #stopping: Promise<unknown> = Promise.resolve();
  #closed = false;

  constructor(definition: Definition, root: string, checkout: string, launch: () => KeeperOptions) {
    this.definition = definition;
    this.root = root;
    this.#checkout = checkout;
    this.#launch = launch;
  }

  get state(): string {
    const client = this.#session?.client;
    if (client === undefined || client.ending !== undefined) {
      const crash = client?.ending ?? this.#lastCrash;
      return crash === "" ? "not started" : `crashed: ${crash}`;
    }
    const { handshake, activity } = client.state;
    return handshake === undefined ? "starting" : activity === undefined ? "ready" : `analyzing: ${activity}`;
  }

  /** `read` gives the file as it is at that moment. The signal ends the wait, and leaves the server at work. */
  async check(read: () => Promise<Source>, signal: AbortSignal): Promise<Findings | Unchecked> {
    const earlier = this.#queue;
    const outcome = waitFor(earlier, undefined, signal).then(() => this.#check(read, signal));
    this.#queue = Promise.allSettled([earlier, outcome]);
    return outcome;
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#retire();
    await this.#stopping;
  }

  async #check(read: () => Promise<Source>, signal: AbortSignal): Promise<Findings | Unchecked> {
    let hasSnapshot = false;
    try {
      signal.throwIfAborted();
      let now = await takeSnapshot(this.#checkout, signal);
      hasSnapshot = true;
      for (;;) {
        const source = await read();
        const session = this.#sessionFor(source, now);
        if (session === undefined) {
          return this.#crashed();
        }
        const diagnostics = await session.diagnose(source, now, signal).catch((error: unknown) => {
          throw new Error(describeError(error));
        });
        // A job or another agent may have been at work meanwhile.
        now = await takeSnapshot(this.#checkout, signal);
        if (session.isCurrent(now)) {
          return findings(session, source, diagnostics);
        }
      }
    } catch (error) {
      if (error instanceof Failure) {
        throw error;
      }
      return signal.aborted ? this.#unfinished(hasSnapshot) : this.#failed(error);
    }
  }

  #sessionFor(source: Source, now: Snapshot): Session | undefined {
    this.#countCrash();
    if (this.#session?.isOutdated(source, now)) {
      this.#retire();
    }
    if (this.#closed) {
      throw new Failure(`${this.definition.name} has been stopped. Call again.`);
    }
    if (this.#session === undefined && this.#crashes <= MOST_RESTARTS) {
      this.#session = new Session(this.definition, new Client(this.definition, this.#launch()), now);
    }
    return this.#session;
  }

  #countCrash(): boolean {
    const ending = this.#session?.client.ending;
    if (ending !== undefined) {
      this.#crashes += 1;
      this.#lastCrash = ending;
      this.#retire();
    }
    return ending !== undefined;
  }

  #retire(): void {
    this.#stopping = Promise.all([this.#stopping, this.#session?.client.stop()]);
    this.#session = undefined;
  }

  async #failed(error: unknown): Promise<Unchecked> {
    if (this.#session?.client.ending === undefined) {
      await Bun.sleep(EXIT_STATUS_WAIT_MS);
    }
    return this.#countCrash() ? this.#crashed() : { status: "failed", detail: describeError(error) };
  }

  #crashed(): Unchecked {
    const next =
      this.#crashes > MOST_RESTARTS
        ? `It has crashed ${this.#crashes} times, and stays off until the user runs /lsp restart`
        : "The next call starts it again";
    return { status: "crashed", detail: `${next}. Cause: ${this.#lastCrash}` };
  }

  #unfinished(hasSnapshot: boolean): Unchecked {
    const state = this.#session?.client.state;
    if (!hasSnapshot || state === undefined) {
      return {
        status: "timed out",
        detail: "Looking for changed files, or another call, took all of the time.",
      };
    }
    if (state.handshake === undefined) {
      return { status: "starting", detail: "Call again shortly." };
    }
    if (state.activity !== undefined) {
      return { status: "analyzing", detail: `Call again shortly. It is busy with: ${state.activity}` };
    }
    const warning = state.warning === undefined ? "" : ` It said: ${state.warning}`;
    return {
      status: "timed out",
      detail: `It gave no result for the file as it is now. Call again, or run the build.${warning}`,
    };
  }
}

function findings({ client, isConclusive }: Session, source: Source, diagnostics: Diagnostic[]): Findings {
  const { state } = client;
  const failingFiles = [...(state.checksOnSave ? state.publications : [])]
    .filter(([, publication]) => publication.diagnostics.some(({ severity }) => severity === SEVERITY.error))
    .map(([path]) => path)
    .filter((path) => path !== source.path);
  return { source, diagnostics, failingFiles, warning: state.warning, isConclusive };
}
