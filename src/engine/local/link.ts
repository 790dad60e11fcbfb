import type { StreamEvent } from "../../core/events.ts";
import { ContextOverflow, Failure } from "../../core/failure.ts";
import type { FromEngine, Operations, ToEngine } from "./protocol.ts";

export type Listener = (event: StreamEvent) => void;

interface Waiter {
  emit: Listener;
  resolve: (output: unknown) => void;
  reject: (error: Error) => void;
}

/** The engine's process ended by itself. */
export class EngineCrash extends Failure {}

/** The device failed while computing, and the engine ended before anything of that could be saved. */
export class BackendFailure extends EngineCrash {}

export const KILLED = "The engine was killed, perhaps for lack of memory (a smaller --ctx needs less).";

/** Sends commands to an engine, and matches its answers to them. */
export abstract class EngineLink {
  readonly #waiters = new Map<number, Waiter>();
  readonly #unclaimed: Listener;
  #end: Failure | undefined;
  #nextId = 1;

  /** `unclaimed` takes an event that no command waits on, such as a failed save while idle. */
  constructor(unclaimed: Listener) {
    this.#unclaimed = unclaimed;
  }

  /** Whether it takes commands. */
  abstract get alive(): boolean;

  /** Gives the engine up once it has saved what it would otherwise lose. */
  abstract leave(): Promise<void>;

  /** Gives the engine up at once. */
  abstract stop(): Promise<void>;

  protected abstract send(message: ToEngine): void;

  /** Why the engine has ended, if it has. */
  get end(): Failure | undefined {
    return this.#end;
  }

  /** An abort asks the command to stop early; it still answers. */
  async call<Name extends keyof Operations>(
    operation: Name,
    input: Operations[Name]["input"],
    emit = this.#unclaimed,
    signal?: AbortSignal,
    client?: number,
  ): Promise<Operations[Name]["output"]> {
    if (this.#end !== undefined) {
      throw this.#end;
    }
    const id = this.#nextId++;
    const { promise, resolve, reject } = Promise.withResolvers<unknown>();
    const cancel = () => this.send({ id, operation: "cancel" });
    this.#waiters.set(id, { emit, resolve, reject });
    this.send({ id, operation, input, client } as ToEngine);
    signal?.addEventListener("abort", cancel);
    if (signal?.aborted) {
      cancel();
    }
    try {
      return (await promise) as Operations[Name]["output"];
    } finally {
      signal?.removeEventListener("abort", cancel);
      this.#waiters.delete(id);
    }
  }

  protected receive(message: FromEngine): void {
    const waiter = this.#waiters.get(message.id);
    if (message.type === "event") {
      (waiter?.emit ?? this.#unclaimed)(message.event);
    } else if (message.type === "done") {
      waiter?.resolve(message.output);
    } else if (message.overflowedWindow === undefined) {
      waiter?.reject(new Failure(message.message, message.exitStatus));
    } else {
      waiter?.reject(new ContextOverflow(message.message, message.overflowedWindow));
    }
  }

  protected reject(id: number, reason: Failure): void {
    this.#waiters.get(id)?.reject(reason);
  }

  /** Fails every command, waiting or to come. The first reason stands. */
  protected finish(reason: Failure): Failure {
    this.#end ??= reason;
    for (const waiter of this.#waiters.values()) {
      waiter.reject(this.#end);
    }
    return this.#end;
  }
}
