import type { Conversation, Message, Prefix, ResultMessage, ToolCall } from "../core/conversation.ts";
import { Failure } from "../core/failure.ts";
import { type Change, type Entry, type Node, branchOf } from "./format.ts";
import type { Journal } from "./journal.ts";

/** What a branch of the log adds up to. */
export interface Context {
  /** Undefined only when damage took the entry that held it. */
  prefix: Prefix | undefined;
  messages: Message[];
  states: Map<string, unknown>;
}

const INTERRUPTED =
  "Tool error: interrupted before its result was saved. It may have run in full, in part or not at all: check before repeating it.";

/** A conversation that is derived from a log, and that changes only by adding to it. */
export class Session implements Conversation {
  readonly id: string;
  /** Undefined when nothing is saved. */
  readonly journal: Journal | undefined;
  readonly #nodes: Node[];
  #context: Context;
  #lastId: number;
  #started: boolean;

  /** `nodes` must be in the journal already, or queued there. */
  constructor(id: string, nodes: Node[], journal: Journal | undefined, freshPrefix: () => Prefix) {
    this.id = id;
    this.journal = journal;
    this.#nodes = [...nodes];
    this.#context = deriveContext(branchOf(nodes.at(-1)));
    this.#lastId = nodes.reduce((last, { entry }) => Math.max(last, entry.id), 0);
    this.#started = nodes.some(({ entry }) => entry.type === "message");
    if (this.#context.prefix === undefined) {
      this.#add({ type: "prefix", prefix: freshPrefix() });
    }
  }

  /** Whether there has been a message. Until then nothing is written. */
  get started(): boolean {
    return this.#started;
  }

  /** Every entry, on any branch, in the order written. */
  get nodes(): readonly Node[] {
    return this.#nodes;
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

  /** Every message that led here, including those that a rebuild replaced. */
  history(): Message[] {
    return this.#branch().flatMap((entry) => (entry.type === "message" ? [entry.message] : []));
  }

  /** The names of the checkpoints, on any branch. */
  checkpoints(): string[] {
    return [...new Set(this.#nodes.flatMap(({ entry }) => nameOf(entry) ?? []))];
  }

  /** The name of the last checkpoint on the way here. */
  lastCheckpoint(): string | undefined {
    return this.#branch().map(nameOf).findLast(Boolean);
  }

  checkpoint(name: string): void {
    this.#add({ type: "checkpoint", name });
  }

  /** Returns to the newest checkpoint of that name, and gives the state that was left behind. */
  rollback(name: string): Pick<Conversation, "state"> {
    const target = this.#nodes.findLast(({ entry }) => nameOf(entry) === name);
    if (target === undefined) {
      const names = this.checkpoints().join(", ");
      throw new Failure(`There is no checkpoint named "${name}". ${names && `There are: ${names}.`}`.trim());
    }
    const abandoned = this.#context;
    this.#add({ type: "rollback" }, target);
    this.#context = deriveContext(this.#branch());
    if (this.#context.prefix === undefined && abandoned.prefix !== undefined) {
      this.#add({ type: "prefix", prefix: abandoned.prefix });
    }
    return { state: (key) => structuredClone(abandoned.states.get(key)) };
  }

  #branch(): Entry[] {
    return branchOf(this.#nodes.at(-1));
  }

  #add(change: Change, parent = this.#nodes.at(-1)): void {
    this.#lastId += 1;
    const time = new Date().toISOString();
    const entry: Entry = { id: this.#lastId, parent: parent?.entry.id ?? 0, time, ...change };
    this.#nodes.push({ entry, parent });
    applyEntry(this.#context, entry);
    this.journal?.queue(`${JSON.stringify(entry)}\n`);
    if (this.#started) {
      this.journal?.flush();
    }
  }
}

function nameOf(entry: Entry): string | undefined {
  return entry.type === "checkpoint" ? entry.name : undefined;
}

export function deriveContext(branch: Entry[]): Context {
  const context: Context = { prefix: undefined, messages: [], states: new Map() };
  for (const entry of branch) {
    applyEntry(context, entry);
  }
  return { ...context, messages: pairCalls(context.messages) };
}

export function applyEntry(context: Context, entry: Entry): void {
  if (entry.type === "message") {
    context.messages.push(entry.message);
  } else if (entry.type === "state") {
    context.states.set(entry.key, entry.value);
  } else if (entry.type === "prefix") {
    context.prefix = entry.prefix;
  } else if (entry.type === "rebuild") {
    context.messages = [...entry.messages];
    context.prefix = entry.prefix ?? context.prefix;
  }
}

/**
 * Servers reject a call with no result, and a result with no call. A crash leaves the first, and damage
 * either. The repair depends on the messages alone, so every later load gives the same prompt.
 */
function pairCalls(messages: Message[]): Message[] {
  const paired: Message[] = [];
  let unanswered: ToolCall[] = [];
  let resultsEnd = 0;
  for (const message of messages) {
    if (message.type === "assistant") {
      paired.splice(resultsEnd, 0, ...unanswered.map(interrupted));
      unanswered = [...message.calls];
      resultsEnd = paired.push(message);
    } else if (message.type !== "result") {
      paired.push(message);
    } else if (takeCall(unanswered, message.callId)) {
      resultsEnd = paired.push(message);
    } else {
      paired.push({ type: "note", text: `An earlier ${message.name} call returned:\n${message.text}` });
    }
  }
  paired.splice(resultsEnd, 0, ...unanswered.map(interrupted));
  return paired;
}

function takeCall(calls: ToolCall[], id: string): boolean {
  const index = calls.findIndex((call) => call.id === id);
  return index !== -1 && calls.splice(index, 1).length > 0;
}

function interrupted({ id, name }: ToolCall): ResultMessage {
  return { type: "result", callId: id, name, ok: false, text: INTERRUPTED };
}
