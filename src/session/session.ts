import type { Conversation, Message, Prefix } from "../core/conversation.ts";
import { Failure } from "../core/failure.ts";
import { type Context, applyChange, deriveContext } from "./context.ts";
import type { Change, Entry } from "./format.ts";
import type { Journal } from "./journal.ts";
import type { Log } from "./log.ts";
import { branchOf, entriesBackward, entriesOf } from "./parse.ts";

/**
 * A conversation that is derived from a log, and that changes only by adding to it.
 * It holds what the model now sees, and goes back to the log for anything older.
 */
export class Session implements Conversation {
  readonly id: string;
  readonly log: Log;
  /** Undefined when nothing is saved. */
  readonly journal: Journal | undefined;
  /** The numbers of the lines that could not be read. */
  readonly damaged: number[] = [];
  readonly #checkpoints: Set<string>;
  #context: Context;
  #lastId = 0;
  #started = false;

  constructor(id: string, log: Log, journal: Journal | undefined, freshPrefix: () => Prefix) {
    this.id = id;
    this.log = log;
    this.journal = journal;
    const names: string[] = [];
    const entries = entriesBackward(log, this.damaged).map((entry) => {
      this.#lastId = Math.max(this.#lastId, entry.id);
      this.#started ||= entry.type === "message";
      if (entry.type === "checkpoint") {
        names.push(entry.name);
      }
      return entry;
    });
    this.#context = deriveContext(branchOf(entries));
    this.#checkpoints = new Set(names.reverse());
    if (this.#context.prefix === undefined) {
      this.#add({ type: "prefix", prefix: freshPrefix() });
    }
  }

  /** Whether there has been a message. Until then nothing is written. */
  get started(): boolean {
    return this.#started;
  }

  /** How many messages `history` has. */
  get messageCount(): number {
    return this.#context.messageCount;
  }

  get lastPrompt(): string | undefined {
    return this.#context.lastPrompt;
  }

  prefix(): Prefix {
    if (this.#context.prefix === undefined) {
      throw new Failure(`Session ${this.id} has no prefix.`);
    }
    return this.#context.prefix;
  }

  messages(): readonly Message[] {
    return this.#context.messages;
  }

  append(message: Message): void {
    this.#started = true;
    this.#add({ type: "message", message });
  }

  rebuild(reason: string, messages: Message[], prefix?: Prefix): void {
    this.#started ||= messages.length > 0;
    this.#add({ type: "rebuild", reason, messages: [...messages], prefix });
  }

  /** A copy, as `setState` takes one: a value changed in place must not change what a rollback restores. */
  state(key: string): unknown {
    return structuredClone(this.#context.states.get(key));
  }

  setState(key: string, value: unknown): void {
    this.#add({ type: "state", key, value: value === undefined ? value : JSON.parse(JSON.stringify(value)) });
  }

  /** Every message that led here, including those that a rebuild replaced. Each is read as it is reached. */
  *history(): Generator<Message> {
    const ids = Array.from(this.branch(), ({ id }) => id);
    for (const entry of entriesOf(this.log)) {
      if (entry.id === ids.at(-1)) {
        ids.pop();
        yield* entry.type === "message" ? [entry.message] : [];
      }
    }
  }

  /** The names of the checkpoints, on any branch. */
  checkpoints(): string[] {
    return [...this.#checkpoints];
  }

  /** The name of the last checkpoint on the way here. */
  lastCheckpoint(): string | undefined {
    return this.#context.lastCheckpoint;
  }

  checkpoint(name: string): void {
    this.#checkpoints.add(name);
    this.#add({ type: "checkpoint", name });
  }

  /** Returns to the newest checkpoint of that name, and gives the state that was left behind. */
  rollback(name: string): Pick<Conversation, "state"> {
    const isTarget = (entry: Entry) => entry.type === "checkpoint" && entry.name === name;
    const target = this.#checkpoints.has(name) ? entriesBackward(this.log).find(isTarget) : undefined;
    if (target === undefined) {
      const names = this.checkpoints().join(", ");
      throw new Failure(`There is no checkpoint named "${name}". ${names && `There are: ${names}.`}`.trim());
    }
    return this.returnTo(target.id);
  }

  /** The entries that led here, the latest first. */
  branch(): Iterable<Entry> {
    return branchOf(entriesBackward(this.log));
  }

  /** Goes on from the entry with this id, and gives the state that was left behind. */
  returnTo(id: number): Pick<Conversation, "state"> {
    const abandoned = this.#context;
    this.#context = deriveContext(branchOf(entriesBackward(this.log), id));
    this.#add({ type: "rollback" }, id);
    if (this.#context.prefix === undefined && abandoned.prefix !== undefined) {
      this.#add({ type: "prefix", prefix: abandoned.prefix });
    }
    return { state: (key) => structuredClone(abandoned.states.get(key)) };
  }

  #add(change: Change, parent = this.#lastId): void {
    this.#lastId += 1;
    const entry: Entry = { id: this.#lastId, parent, time: new Date().toISOString(), ...change };
    applyChange(this.#context, change);
    this.log.append(Buffer.from(`${JSON.stringify(entry)}\n`));
    if (this.#started) {
      this.journal?.flush();
    }
  }
}
