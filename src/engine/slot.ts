import type { AssistantMessage } from "../core/conversation.ts";
import type { Engine, EngineInfo, Generation } from "../core/engine.ts";
import { type Leave, Slots } from "../core/slots.ts";
import { untilAborted } from "../core/waiting.ts";

/** How a request differs from the main agent's. */
interface Routing {
  /** Another engine than the one in use. */
  guest?: Engine;
  /** Wraps the wait for a local model that another agent is using. */
  queueing?: (wait: Promise<Leave>) => Promise<Leave>;
}

/**
 * Holds the engine in use, which `/model` can replace. Requests to one local engine run together, but
 * local engines take turns here: two models rarely fit in memory together, and none may load while a command has the GPU.
 */
export class EngineSlot {
  readonly #machine = new Slots(() => 1);
  /** The requests that the resident engine is working on. They never reject. */
  readonly #inProgress = new Set<Promise<unknown>>();
  #engine: Engine;
  #info: EngineInfo | undefined;
  /** The local engine that may have a model in memory. */
  #resident: Engine | undefined;
  #endVacancy: Leave | undefined;

  constructor(engine: Engine) {
    this.#engine = engine;
    this.#resident = isLocal(engine) ? engine : undefined;
  }

  get engine(): Engine {
    return this.#engine;
  }

  /** Undefined until the engine has been opened. */
  get info(): EngineInfo | undefined {
    return this.#info;
  }

  async open(signal: AbortSignal): Promise<EngineInfo> {
    this.#info = await this.#use({}, signal, (engine) => engine.open(signal));
    return this.#info;
  }

  /** A server's window can change, while a local model keeps its own and need not be loaded to tell it. */
  async refresh(signal: AbortSignal): Promise<EngineInfo> {
    return this.#info !== undefined && isLocal(this.#engine) ? this.#info : this.open(signal);
  }

  openGuest(guest: Engine, signal: AbortSignal): Promise<EngineInfo> {
    return this.#use({ guest }, signal, (engine) => engine.open(signal));
  }

  generate(generation: Generation, routing: Routing = {}): Promise<AssistantMessage> {
    return this.#use(routing, generation.signal, (engine) => engine.generate(generation));
  }

  /** Unloads the local model once no agent is generating. The next request loads it again. */
  async release(): Promise<void> {
    const leave = await this.#takeAlone();
    try {
      await this.#resident?.release?.();
    } finally {
      leave();
    }
  }

  /** Like `release`, but for a command that needs the GPU: every agent waits until `reoccupy`. */
  async vacate(): Promise<void> {
    this.#endVacancy = await this.#takeAlone();
    await this.#resident?.release?.({ yielding: true });
  }

  async reoccupy(signal: AbortSignal): Promise<void> {
    try {
      await this.#resident?.open(signal);
    } finally {
      this.#endVacancy?.();
    }
  }

  /** Switches to `next` if it opens. Otherwise the old engine stays, and loads again when next used. */
  async replace(next: Engine, signal: AbortSignal): Promise<EngineInfo> {
    const leave = await this.#takeAlone(signal);
    try {
      await this.#resident?.release?.();
      const info = await next.open(signal).catch(async (error: unknown) => {
        await next.close();
        throw error;
      });
      await this.#engine.close();
      this.#engine = next;
      this.#resident = isLocal(next) ? next : undefined;
      this.#info = info;
      return info;
    } finally {
      leave();
    }
  }

  async #use<Result>(routing: Routing, signal: AbortSignal, work: (engine: Engine) => Promise<Result>) {
    const { guest, queueing = (wait) => wait } = routing;
    if (!isLocal(guest ?? this.#engine)) {
      return work(guest ?? this.#engine);
    }
    const leave = await queueing(this.#takeFor(guest, signal));
    try {
      // `/model` may have replaced the engine during the wait.
      const engine = guest ?? this.#engine;
      if (isLocal(engine) && engine !== this.#resident) {
        await this.#resident?.release?.();
        this.#resident = engine;
      }
      return this.#track(work(engine));
    } finally {
      leave();
    }
  }

  #track<Result>(work: Promise<Result>): Promise<Result> {
    const settled: Promise<unknown> = Promise.allSettled([work]).then(() => this.#inProgress.delete(settled));
    this.#inProgress.add(settled);
    return work;
  }

  async #takeFor(guest: Engine | undefined, signal: AbortSignal): Promise<Leave> {
    const leave = await this.#machine.take(signal);
    return (guest ?? this.#engine) === this.#resident ? leave : this.#drain(leave, signal);
  }

  async #takeAlone(signal?: AbortSignal): Promise<Leave> {
    return this.#drain(await this.#machine.take(signal), signal);
  }

  /** Waits for the requests in progress. No other can start until `leave`, which an abort calls. */
  async #drain(leave: Leave, signal: AbortSignal | undefined): Promise<Leave> {
    const drained = Promise.all(this.#inProgress);
    try {
      await (signal ? untilAborted(drained, signal) : drained);
      return leave;
    } catch (error) {
      leave();
      throw error;
    }
  }
}

export function isLocal(engine: Engine): boolean {
  return engine.release !== undefined;
}
