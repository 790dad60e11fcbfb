import { closeSync, existsSync, fstatSync, mkdirSync, openSync, renameSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { warnOnce } from "../../../core/events.ts";
import { describeError } from "../../../core/failure.ts";
import { formatBytes } from "../../../core/text.ts";
import { markUsed } from "../../../platform/disk-cache.ts";
import { commonLength } from "../chat/framer.ts";
import { Mapping, copySpan } from "../native/mapping.ts";
import type { Model, Span } from "../native/model.ts";
import type { Client } from "../protocol.ts";
import { type Sequence, cutsAnywhere } from "./sequence.ts";
import {
  type FolderLimits,
  type SnapshotHeader,
  type SnapshotIndex,
  describeSnapshot,
  isIntact,
  listSnapshots,
  makeRoom,
  readIndex,
  seal,
  sections,
  snapshotName,
  snapshotSize,
} from "./snapshot-files.ts";

interface StoreOptions extends FolderLimits {
  folder: string;
  key: string;
  warn: (text: string) => void;
}

export interface Snapshot extends SnapshotIndex {
  name: string;
}

/** A snapshot in memory. With a `partial` path, that memory is a file which `settle` will finish. */
interface Held {
  snapshot: Snapshot;
  memory: Mapping;
  partial?: string;
  client: Client;
}

/** For each client. Enough for the conversation and one side generation. */
const MOST_TIPS_IN_MEMORY = 2;

/** Saved states, keyed by their tokens. Any of them may vanish or be damaged, at the cost of a prefill. */
export class SnapshotStore {
  readonly #model: Model;
  readonly #options: StoreOptions;
  readonly #held = new Map<string, Held>();
  readonly #indexes = new Map<string, Snapshot>();
  readonly #warn: (text: string) => void;

  constructor(model: Model, options: StoreOptions) {
    this.#model = model;
    this.#options = options;
    this.#warn = warnOnce(options.warn);
  }

  /** The folder is read again each time, since other planks write to it too. */
  list(): Snapshot[] {
    const names = listSnapshots(this.#options.folder, this.#options.key).filter(
      (name) => !this.#held.has(name),
    );
    // Each index holds all of its tokens, and files are evicted without a word to this store.
    for (const gone of new Set(this.#indexes.keys()).difference(new Set(names))) {
      this.#indexes.delete(gone);
    }
    const held = [...this.#held.values()].map(({ snapshot }) => snapshot);
    const saved = names.flatMap((name) => this.#indexOf(name) ?? []);
    // One from a larger window is sound, but would fail to load here and be taken for damaged.
    return [...held, ...saved.filter(({ tokens }) => tokens.length <= this.#model.facts.capacity)];
  }

  /** How many of `tokens` the model would hold after loading `snapshot` and going back as far as needed. */
  reach(snapshot: SnapshotIndex, tokens: ArrayLike<number>, most = Infinity): number {
    const common = Math.min(commonLength(snapshot.tokens, tokens), most);
    if (cutsAnywhere(this.#model.facts) || common === snapshot.tokens.length) {
      return common;
    }
    return snapshot.header.checkpoints.findLast(({ position }) => position <= common)?.position ?? 0;
  }

  /** Copies the sequence's state aside. The slower checksum and rename wait for `settle`. */
  capture(sequence: Sequence, kind: SnapshotHeader["kind"], client: Client): void {
    const snapshot = this.#describe(sequence, kind);
    const earlier = this.list().find(({ name }) => name === snapshot.name);
    if (earlier !== undefined && earlier.header.repeatable >= snapshot.header.repeatable) {
      return;
    }
    this.#discard(snapshot.name);
    try {
      const held = { ...this.#allocate(snapshot, client), client };
      this.#held.set(snapshot.name, held);
      this.#fill(held, sequence);
    } catch (error) {
      this.#discard(snapshot.name);
      this.#warn(`The KV cache was not saved in ${this.#options.folder}: ${describeError(error)}`);
    }
    this.forget(client, MOST_TIPS_IN_MEMORY);
  }

  /** Drops what is held only in memory for `client`, but for the newest `kept`. */
  forget(client: Client, kept = 0): void {
    const own = [...this.#held.values()].filter(
      (held) => held.partial === undefined && held.client === client,
    );
    for (const { snapshot } of own.toReversed().slice(kept)) {
      this.#discard(snapshot.name);
    }
  }

  /** Finishes the captured files. The kernel writes them out later; a crash before then fails their checksum. */
  settle(): void {
    for (const { snapshot, memory, partial } of this.#held.values()) {
      if (partial === undefined) {
        continue;
      }
      try {
        seal(memory, snapshot);
        renameSync(partial, this.#path(snapshot.name));
        this.#removeSupersededBy(snapshot);
      } catch (error) {
        this.#warn(`The KV cache was not saved in ${this.#options.folder}: ${describeError(error)}`);
      }
      this.#discard(snapshot.name);
    }
  }

  /** Makes `snapshot` the sequence's state. A bad one is removed, and the result is false. */
  load(snapshot: Snapshot, sequence: Sequence): boolean {
    try {
      const held = this.#held.get(snapshot.name);
      if (held === undefined) {
        this.#loadFile(snapshot.name, sequence);
      } else {
        this.#adopt(held.memory, snapshot, sequence);
      }
      return true;
    } catch {
      this.#discard(snapshot.name);
      this.#remove(snapshot.name);
      return false;
    }
  }

  free(): void {
    for (const name of this.#held.keys()) {
      this.#discard(name);
    }
  }

  #describe(sequence: Sequence, kind: SnapshotHeader["kind"]): Snapshot {
    const { tokens, repeatable } = sequence;
    const kept =
      kind === "tip" ? sequence.checkpoints.filter(({ position }) => position < tokens.length) : [];
    const checkpoints = kept.map(({ position, memory }) => ({ position, size: memory.size }));
    const { key } = this.#options;
    const header = {
      key,
      kind,
      tokenCount: tokens.length,
      repeatable,
      stateSize: this.#model.stateSize(false, sequence.id),
      checkpoints,
    };
    const index = describeSnapshot(header, tokens);
    return { ...index, name: snapshotName(key, index.tokens) };
  }

  #allocate(snapshot: Snapshot, { tipsOnDisk }: Client): Omit<Held, "client"> {
    const { folder, mostBytes } = this.#options;
    const size = snapshotSize(snapshot);
    if (mostBytes === 0 || (snapshot.header.kind === "tip" && !tipsOnDisk)) {
      return { snapshot, memory: new Mapping(this.#model.library, size) };
    }
    if (size > mostBytes) {
      throw new Error(`it is larger than cache.maxGb (${formatBytes(mostBytes)})`);
    }
    if (!existsSync(dirname(folder))) {
      throw new Error("plank's home has been deleted");
    }
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    makeRoom(folder, this.#options, size);
    const partial = `${this.#path(snapshot.name)}.${process.pid}.partial`;
    const descriptor = openSync(partial, "w+", 0o600);
    try {
      return {
        snapshot,
        partial,
        memory: new Mapping(this.#model.library, size, { descriptor, writable: true }),
      };
    } catch (error) {
      rmSync(partial, { force: true });
      throw error;
    } finally {
      closeSync(descriptor);
    }
  }

  #fill({ snapshot, memory }: Held, sequence: Sequence): void {
    const { state, checkpoints } = sections(memory, snapshot);
    this.#model.saveState(state, false, sequence.id);
    for (const [index, source] of sequence.checkpoints.entries()) {
      const target = checkpoints[index];
      if (target !== undefined) {
        copySpan(source.memory, target.memory);
      }
    }
  }

  #loadFile(name: string, sequence: Sequence): void {
    const path = this.#path(name);
    // Read again, since another plank may have replaced the file with one that holds other checkpoints.
    const index = readIndex(path);
    const descriptor = openSync(path, "r");
    let memory: Mapping | undefined;
    try {
      memory = new Mapping(this.#model.library, fstatSync(descriptor).size, { descriptor, writable: false });
      if (index?.header.key !== this.#options.key || !isIntact(memory, index)) {
        throw new Error("the snapshot is damaged");
      }
      this.#adopt(memory, index, sequence);
      markUsed(path);
    } finally {
      memory?.release();
      closeSync(descriptor);
    }
  }

  #adopt(memory: Span, index: SnapshotIndex, sequence: Sequence): void {
    const { state, checkpoints } = sections(memory, index);
    sequence.adopt([...index.tokens], state, checkpoints, index.header.repeatable);
  }

  #indexOf(name: string): Snapshot | undefined {
    if (!this.#indexes.has(name)) {
      try {
        const index = readIndex(this.#path(name));
        if (index?.header.key !== this.#options.key) {
          throw new Error("the snapshot is damaged or foreign");
        }
        this.#indexes.set(name, { ...index, name });
      } catch {
        this.#remove(name);
      }
    }
    return this.#indexes.get(name);
  }

  /** An earlier tip is no use once a later one can be taken back to it. */
  #removeSupersededBy(newer: Snapshot): void {
    this.#indexes.delete(newer.name);
    for (const older of this.list()) {
      const isRepeatable = older.header.repeatable === older.tokens.length;
      const contained =
        this.reach(newer, older.tokens, isRepeatable ? newer.header.repeatable : Infinity) ===
        older.tokens.length;
      if (contained && older.header.kind === "tip" && older.name !== newer.name) {
        this.#remove(older.name);
      }
    }
  }

  #discard(name: string): void {
    const held = this.#held.get(name);
    this.#held.delete(name);
    held?.memory.release();
    if (held?.partial !== undefined) {
      rmSync(held.partial, { force: true });
    }
  }

  #remove(name: string): void {
    this.#indexes.delete(name);
    try {
      rmSync(this.#path(name), { force: true });
    } catch {
      // In a read-only folder the file stays, and is passed over again next time.
    }
  }

  #path(name: string): string {
    return join(this.#options.folder, name);
  }
}
