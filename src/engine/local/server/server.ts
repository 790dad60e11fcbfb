import { existsSync } from "node:fs";
import type { StreamEvent } from "../../../core/events.ts";
import type { Failure } from "../../../core/failure.ts";
import { after, waitFor } from "../../../core/waiting.ts";
import { hostMemory } from "../fit/host-memory.ts";
import { BackendFailure, EngineCrash } from "../link.ts";
import { EngineProcess, type LogName, appendToLog } from "../process.ts";
import { type Command, type EngineOptions, type Loaded, failureOf } from "../protocol.ts";
import type { Channel } from "./channel.ts";
import type { EngineStatus, FromServer, ToServer, User, When } from "./messages.ts";

export type Line = Channel<ToServer, FromServer>;

interface Place {
  home: string;
  /** Whether the socket is still there. */
  isReachable(): boolean;
  /** Removes the socket. */
  withdraw(): void;
}

interface Peer {
  id: number;
  channel: Line;
  /** Undefined for a visitor, such as `plank engine status`. */
  user?: User;
  commands: Map<number, { operation: Command["operation"]; controller: AbortController }>;
}

/** The plank that started this server may have been killed before it could connect. */
const FIRST_USER_SECONDS = 5;
/** An engine that is stuck in a driver must still end. */
const SAVE_SECONDS = 60;
const WATCH_MS = 1000;
/** Asking macOS takes a process. */
const MEMORY_WATCH_MS = 5000;
/** With less of the machine's memory available than this, other programs have more need of it than an idle engine. */
const LEAST_AVAILABLE_SHARE = 0.05;
const FLUSH_POLLS = 100;
const FLUSH_POLL_MS = 10;

/**
 * Shares one engine process among planks, and ends with it. It runs no native code, so it can always
 * answer, and can tell every client how the engine crashed.
 */
export class EngineServer {
  readonly #place: Place;
  readonly #peers = new Set<Peer>();
  /** The commands that the engine is working on. */
  readonly #work = new Set<Promise<void>>();
  #engine: { process: EngineProcess; model: string; loading: Promise<Loaded> } | undefined;
  #window: number | undefined;
  #log: LogName = "engine.log";
  #idle: { until: number; timers: (Timer | undefined)[] } | undefined;
  #ending = false;
  /** From here on, the engine's death is no crash. */
  #unloading = false;
  #nextId = 1;

  constructor(place: Place) {
    this.#place = place;
    this.#waitForUser(FIRST_USER_SECONDS);
  }

  admit(channel: Line): void {
    const peer: Peer = { id: this.#nextId++, channel, commands: new Map() };
    this.#peers.add(peer);
    channel.onMessage = (message) => this.#handle(peer, message);
    channel.send({ type: "welcome", status: this.#status() });
    void channel.closed.then(() => {
      this.#peers.delete(peer);
      return this.#leave(peer);
    });
  }

  end(when: Exclude<When, "idle">): void {
    if (when === "now") {
      this.#broadcast({ type: "ended", cause: "stop", message: "The engine was stopped." });
    }
    for (const { operation, controller } of this.#commands) {
      if (when === "now" || operation === "warm") {
        controller.abort();
      }
    }
    this.#refuseMore();
    void Promise.all(when === "now" ? [] : [...this.#work]).then(() => this.#unload());
  }

  get #users(): User[] {
    return [...this.#peers].flatMap(({ user }) => user ?? []);
  }

  get #commands() {
    return [...this.#peers].flatMap(({ commands }) => [...commands.values()]);
  }

  #status(): EngineStatus {
    return {
      pid: process.pid,
      enginePid: this.#engine?.process.pid,
      model: this.#engine?.model,
      window: this.#window,
      users: this.#users.map(({ pid }) => pid),
      requests: this.#commands.filter(({ operation }) => operation !== "warm").length,
      secondsLeft: this.#idle && Math.max(0, Math.ceil((this.#idle.until - performance.now()) / 1000)),
      ending: this.#ending,
    };
  }

  #handle(peer: Peer, message: ToServer): void {
    switch (message.operation) {
      case "prove":
        return;
      case "join":
        peer.user = message.user;
        return this.#stopWaiting();
      case "cancel":
        return peer.commands.get(message.id)?.controller.abort();
      case "leave":
        // The last user of an engine that ends with it stays to hear whether the cache was saved.
        this.#leave(peer);
        return this.#ending && this.#users.length === 0 ? undefined : peer.channel.close();
      case "end":
        if (message.when === "idle" && (this.#users.length > 0 || this.#engine === undefined)) {
          return peer.channel.close();
        }
        return this.end(message.when === "now" ? "now" : "drained");
      default:
        return this.#ending
          ? peer.channel.send({ type: "refused", id: message.id })
          : this.#begin(peer, message);
    }
  }

  #begin(peer: Peer, command: Command): void {
    const { id, operation } = command;
    const controller = new AbortController();
    const emit = (event: StreamEvent) => peer.channel.send({ id, type: "event", event });
    peer.commands.set(id, { operation, controller });
    const work = this.#perform(peer, command, emit, controller.signal)
      .then(
        (output) => peer.channel.send({ id, type: "done", output }),
        // Every client is told of a crash in one message.
        (error: unknown) =>
          error instanceof EngineCrash ? undefined : peer.channel.send(failureOf(id, error)),
      )
      .finally(() => {
        peer.commands.delete(id);
        this.#work.delete(work);
      });
    this.#work.add(work);
  }

  async #perform(peer: Peer, command: Command, emit: (event: StreamEvent) => void, signal: AbortSignal) {
    if (command.operation === "load" && this.#engine === undefined) {
      return this.#load(peer, command.input, emit);
    }
    await this.#engine?.loading;
    // A client that left while the model was loading must not be made known to the engine now.
    return peer.user && this.#engine?.process.call(command.operation, command.input, emit, signal, peer.id);
  }

  async #load(peer: Peer, options: EngineOptions, emit: (event: StreamEvent) => void): Promise<Loaded> {
    this.#log = peer.user?.log ?? this.#log;
    try {
      const engine = new EngineProcess({
        libraries: options.libraries,
        log: (text) => appendToLog(this.#place.home, this.#log, text),
        emit: (event) => this.#broadcast({ id: 0, type: "event", event }),
      });
      void engine.ended.then((crash) => this.#crashed(crash));
      const loading = engine.call("load", options, emit, undefined, peer.id);
      this.#engine = { process: engine, model: options.model.name, loading };
      const loaded = await loading;
      this.#window = loaded.window;
      this.#log = "engine.log";
      return loaded;
    } catch (error) {
      if (!(error instanceof EngineCrash)) {
        // After this has been answered, with every other load that waits for it.
        setImmediate(() => this.end("drained"));
        this.#refuseMore();
      }
      throw error;
    }
  }

  #leave(peer: Peer): void {
    const { user } = peer;
    if (user === undefined) {
      return;
    }
    peer.user = undefined;
    for (const { controller } of peer.commands.values()) {
      controller.abort();
    }
    this.#engine?.process.call("leave", undefined, undefined, undefined, peer.id).catch(() => undefined);
    if (this.#users.length > 0) {
      return;
    }
    if (this.#window === undefined || user.keepAliveSec === 0 || this.#ending) {
      this.#refuseMore();
      void this.#unload();
    } else {
      this.#waitForUser(user.keepAliveSec);
    }
  }

  #waitForUser(seconds: number): void {
    const end = () => this.end("drained");
    const timers = [
      after(seconds, end),
      setInterval(() => this.#place.isReachable() || end(), WATCH_MS),
      setInterval(() => isShortOfMemory() && end(), MEMORY_WATCH_MS),
    ];
    this.#idle = { until: performance.now() + seconds * 1000, timers };
  }

  #stopWaiting(): void {
    this.#idle?.timers.forEach((timer) => clearTimeout(timer));
    this.#idle = undefined;
  }

  #refuseMore(): void {
    this.#ending = true;
    this.#stopWaiting();
    this.#broadcast({ type: "ending" });
  }

  async #unload(): Promise<void> {
    if (this.#unloading) {
      return;
    }
    this.#unloading = true;
    const engine = this.#engine?.process;
    // Saving would make a deleted home again.
    if (engine !== undefined && this.#window !== undefined && existsSync(this.#place.home)) {
      await waitFor(engine.leave(), SAVE_SECONDS);
    }
    await engine?.stop();
    await this.#exit();
  }

  async #crashed(crash: Failure): Promise<void> {
    if (!this.#unloading) {
      this.#ending = this.#unloading = true;
      const cause = crash instanceof BackendFailure ? "backend" : "crash";
      this.#broadcast({ type: "ended", cause, message: crash.message });
      await this.#exit();
    }
  }

  /** A client that does not read gets a moment, and no more. */
  async #exit(): Promise<void> {
    this.#place.withdraw();
    const isFlushed = () => [...this.#peers].every(({ channel }) => channel.isFlushed);
    for (let polls = 0; polls < FLUSH_POLLS && !isFlushed(); polls++) {
      await Bun.sleep(FLUSH_POLL_MS);
    }
    process.exit(0);
  }

  #broadcast(message: FromServer): void {
    for (const { channel } of this.#peers) {
      channel.send(message);
    }
  }
}

function isShortOfMemory(): boolean {
  const { availableBytes, totalBytes } = hostMemory();
  return availableBytes < totalBytes * LEAST_AVAILABLE_SHARE;
}
