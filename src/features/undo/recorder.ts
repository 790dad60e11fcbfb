// Tells the agent's changes from the user's: what changes while a call is under way is the agent's.
import { renameSync } from "node:fs";
import type { Host } from "../../agent/host.ts";
import { formatBytes, plural } from "../../core/text.ts";
import { oneAtATime, untilAborted } from "../../core/waiting.ts";
import { foldersAbove, isWithin } from "../../core/within.ts";
import { type FileChange, applyChanges } from "../../platform/files/change.ts";
import { storedPath } from "../../platform/files/entry.ts";
import { findProjectRoot, realPath, realUserHome } from "../../platform/paths.ts";
import { Copies } from "./copies.ts";
import { headAt } from "./head.ts";
import {
  type Transition,
  type TurnMark,
  type Version,
  latestTurn,
  latestStep,
  record,
  sameVersion,
} from "./history.ts";
import { declare, intendedCopies } from "./intent.ts";
import { recover } from "./recovery.ts";
import { Snapshot } from "./snapshot.ts";
import { WHY, hasCopy, unheld, versionAt } from "./version.ts";
import { UndoWarnings } from "./warnings.ts";

const PATIENCE_MS = 1000;

export interface Committed extends FileChange {
  /** Its new path, on a disk that takes that for the same name as `path`. */
  respelled?: string;
}

/** One tree, and who is at work in it. */
interface Watch {
  snapshot: Snapshot;
  /** How many calls are under way. */
  calls: number;
  /** Set while calls are under way, or a job that they left. */
  open?: { turn: TurnMark; endIntent: () => void };
}

export class Recorder {
  readonly copies: Copies;
  readonly #host: Host;
  readonly #hasJobs: () => boolean;
  readonly #watches = new Map<string, Watch>();
  readonly #inTurn = oneAtATime();
  readonly #closing = new AbortController();
  readonly #warnings: UndoWarnings;
  /** Each turn and root that `#recordUnwatched` has left a mark for. */
  readonly #unwatched = new Set<string>();
  #turnId = crypto.randomUUID();
  #turn: TurnMark | undefined;
  #endExpectation: (() => void) | undefined;
  /** Of the session whose abandoned intents have been dealt with. */
  #recovered: string | undefined;

  /** `hasJobs` tells whether a command of the model's still runs in the background. */
  constructor(host: Host, hasJobs: () => boolean) {
    this.#host = host;
    this.#hasJobs = hasJobs;
    this.#warnings = new UndoWarnings(host);
    this.copies = new Copies(
      host.home,
      host.commandLine.has("no-session"),
      host.settings["undo.maxGb"] * 1e9,
    );
  }

  /** Undefined until something has been run that might change a file. */
  get turn(): TurnMark | undefined {
    return this.#turn;
  }

  /** If plank is killed before the turn changes anything, the next `/undo` must not take the turn before it. */
  expectTurn(): void {
    const conversation = this.#host.conversation();
    const previous = latestStep(conversation);
    if (previous !== null) {
      const intent = { turn: { id: this.#turnId }, previous, versions: [] };
      this.#endExpectation ??= declare(this.copies, conversation.id, intent);
    }
  }

  endTurn(): void {
    this.#endExpectation?.();
    this.#endExpectation = undefined;
    this.#turn = undefined;
    this.#turnId = crypto.randomUUID();
  }

  /** Starts on the first snapshot, which copies every file, so that a command need not wait for all of it. */
  prepare(cwd: string): void {
    const [root] = rootsFor(cwd);
    if (root !== undefined && !this.#watches.has(root)) {
      this.#makeRoom();
      this.#watchOf(root)
        .snapshot.take()
        .catch(() => undefined);
    }
  }

  /** Runs work that may change anything around `cwd`, once its snapshot is whole. */
  async watch<Result>(cwd: string, signal: AbortSignal, work: () => Promise<Result>): Promise<Result> {
    const opening = this.#inTurn(() => this.#open(cwd));
    const close = async () => {
      const watch = await opening;
      await (watch && this.#inTurn(() => this.#finish(watch)));
    };
    const slow = setTimeout(
      () => this.#host.emit({ type: "progress", activity: "Saving a snapshot" }),
      PATIENCE_MS,
    );
    try {
      await untilAborted(opening, signal);
    } catch (error) {
      close().catch(() => undefined);
      throw error;
    } finally {
      clearTimeout(slow);
    }
    return work().finally(close);
  }

  /** Runs work that changes files by `commit` or `transact`, with the record up to date and no snapshot under way. */
  settled<Result>(work: () => Result | Promise<Result>): Promise<Result> {
    return this.#inTurn(async () => {
      await this.#recover();
      for (const watch of this.#openWatches()) {
        await this.#update(watch, 0);
      }
      return work();
    });
  }

  /** Makes every change or none. */
  commit(changes: Committed[]): void {
    const turn = this.#beginTurn(this.#host.folder());
    const paths = changes.flatMap(({ path, ownFolder, respelled }) => [
      ...[...foldersAbove(path, ownFolder), path].map(storedPath),
      ...(respelled === undefined ? [] : [respelled]),
    ]);
    const apply = () => {
      applyChanges(changes, this.#host.folder());
      changes.forEach(({ path, respelled }) => respelled && renameSync(path, respelled));
    };
    this.transact(turn, new Map(paths.map((path) => [path, versionAt(path, this.copies)])), apply, (made) =>
      record(this.#host.conversation(), turn, made),
    );
  }

  /**
   * Lets `apply` change the names in `before`, and hands `note` what really changed, even if it failed halfway.
   * `apply` adds to `moves` what it does to things that have no copy.
   */
  transact(
    turn: TurnMark,
    before: Map<string, Version | undefined>,
    apply: () => void,
    note: (made: Transition[]) => void,
    moves: Transition[] = [],
  ): void {
    const conversation = this.#host.conversation();
    const endIntent = declare(this.copies, conversation.id, {
      turn,
      previous: latestStep(conversation),
      versions: [...before].map(([path, version]) => [path, version ?? null]),
    });
    try {
      apply();
    } finally {
      const all = [...before].map(([path, was]) => ({
        path,
        before: was,
        after: versionAt(path, this.copies),
      }));
      const made = [...all.filter((each) => !sameVersion(each.before, each.after)), ...moves];
      note(made);
      endIntent();
      for (const { snapshot } of this.#openWatches()) {
        const followed = made.filter(({ path }) => isWithin(snapshot.root, path) || snapshot.tree.has(path));
        followed.forEach(({ path, after }) => snapshot.assume(path, after));
      }
      this.copies.count();
      this.#warnings.unwrittenCopies(this.copies);
    }
  }

  async close(): Promise<void> {
    if (this.#openWatches().length > 0) {
      await this.settled(() => undefined);
    }
    this.#closing.abort();
    this.endTurn();
    this.#openWatches().forEach(({ open }) => open?.endIntent());
    this.copies.close();
  }

  #openWatches(): Watch[] {
    return [...this.#watches.values()].filter(({ open }) => open !== undefined);
  }

  #beginTurn(cwd: string): TurnMark {
    if (this.#turn === undefined) {
      this.#makeRoom();
      this.#turn = { id: this.#turnId, head: headAt(cwd) };
    }
    return this.#turn;
  }

  #makeRoom(): void {
    this.copies.makeRoom(() => {
      const held = [...this.#watches.values()].flatMap(({ snapshot }) => [...snapshot.tree.values()]);
      return new Set([...intendedCopies(this.copies), ...held.map(({ version }) => version.hash)]);
    });
  }

  async #recover(): Promise<void> {
    const conversation = this.#host.conversation();
    if (this.#recovered !== conversation.id) {
      await recover(conversation, this.copies, (root) => this.#watchOf(root).snapshot);
      this.#recovered = conversation.id;
    }
  }

  #watchOf(root: string): Watch {
    const { home, settings, sandbox } = this.#host;
    const scope = {
      root,
      home: realPath("/", home),
      mostFiles: settings["undo.maxFiles"],
      mostBytes: (settings["undo.maxGb"] * 1e9) / 2,
      sandbox,
      signal: this.#closing.signal,
    };
    const watch = this.#watches.get(root) ?? { snapshot: new Snapshot(scope, this.copies), calls: 0 };
    this.#watches.set(root, watch);
    return watch;
  }

  async #open(cwd: string): Promise<Watch | undefined> {
    await this.#recover();
    const turn = this.#beginTurn(cwd);
    const watches = rootsFor(cwd).map((root) => this.#watchOf(root));
    for (const watch of watches) {
      const { snapshot } = watch;
      const isUsable = () =>
        watch === watches.at(-1) || !(snapshot.tooLarge || snapshot.leavesOut(storedPath(cwd)));
      if (isUsable()) {
        await this.#update(watch, 1);
        if (isUsable()) {
          return watch;
        }
        await this.#update(watch, -1);
      }
    }
    this.#recordUnwatched(turn, cwd, "holds your home folder, which plank does not copy");
    return undefined;
  }

  async #finish(watch: Watch): Promise<void> {
    await this.#update(watch, -1);
    if (watch.snapshot.tooLarge) {
      const { "undo.maxFiles": files, "undo.maxGb": gigabytes } = this.#host.settings;
      const limits = `${plural(files, "file")} (undo.maxFiles) or ${formatBytes((gigabytes * 1e9) / 2)} (half of undo.maxGb)`;
      const { root } = watch.snapshot;
      this.#recordUnwatched(this.#beginTurn(root), root, `has more than ${limits}`);
    }
  }

  /** Takes a snapshot, records what it shows, and then counts `calls` more calls as under way. */
  async #update(watch: Watch, calls: number): Promise<void> {
    const { snapshot, open } = watch;
    const changes = await snapshot.take();
    const turn =
      watch.calls + calls > 0 || calls < 0 ? this.#beginTurn(snapshot.root) : (this.#turn ?? open?.turn);
    if (open !== undefined) {
      // What a job changed between turns goes with the turn before, but never splits the steps of this one.
      const isOfThisTurn = turn && (watch.calls > 0 || latestTurn(this.#host.conversation()) === turn.id);
      this.#recordFound(isOfThisTurn ? turn : open.turn, changes, watch);
    }
    watch.calls += calls;
    watch.open = undefined;
    if (turn !== undefined && (watch.calls > 0 || this.#hasJobs())) {
      watch.open = { turn, endIntent: await this.#declare(watch, turn) };
    }
    open?.endIntent();
    this.#warnings.omissions(snapshot);
    this.#warnings.unwrittenCopies(this.copies);
  }

  /** An intent also keeps other planks from pruning its copies, but one of them may have begun before it. */
  async #declare({ snapshot, calls }: Watch, turn: TurnMark): Promise<() => void> {
    const conversation = this.#host.conversation();
    for (;;) {
      const intent = { turn, previous: latestStep(conversation), root: snapshot.root, unsure: calls === 0 };
      const endIntent = declare(this.copies, conversation.id, { ...intent, ...snapshot.store() });
      await this.copies.awaitPruning();
      // With a job or another call at work, a further snapshot would hide its changes.
      if (snapshot.intact || calls !== 1 || this.#hasJobs()) {
        return endIntent;
      }
      await snapshot.take().finally(endIntent);
    }
  }

  #recordFound(turn: TurnMark, changes: Transition[], { snapshot, calls }: Watch): void {
    changes.forEach(({ before }) => hasCopy(before) && this.copies.renew(before.hash));
    const unsure = calls === 0 || undefined;
    record(
      this.#host.conversation(),
      turn,
      changes.map((change) => ({ ...change, unsure })),
    );
    this.#warnings.sensitiveChanges(snapshot.root, changes);
  }

  /** Leaves a mark in the history, so that `/undo` says what it cannot know and does not pass on to an earlier turn. */
  #recordUnwatched(turn: TurnMark, root: string, problem: string): void {
    this.#warnings.unwatched(root, problem);
    if (!this.#unwatched.has(`${turn.id} ${root}`)) {
      this.#unwatched.add(`${turn.id} ${root}`);
      record(this.#host.conversation(), turn, [{ path: root, before: unheld(WHY.unwatched) }]);
    }
  }
}

/** The project, and then the working folder in case that is too large or leaves it out. Never a folder that holds the user's home. */
function rootsFor(cwd: string): string[] {
  return [...new Set([findProjectRoot(cwd), cwd].map(storedPath))].filter(
    (root) => !isWithin(root, realUserHome()),
  );
}
