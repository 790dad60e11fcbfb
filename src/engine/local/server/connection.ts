import { rmSync, writeFileSync } from "node:fs";
import { Failure, describeError } from "../../../core/failure.ts";
import { untilAborted } from "../../../core/waiting.ts";
import { BackendFailure, EngineCrash, EngineLink, KILLED, type Listener } from "../link.ts";
import type { ToEngine } from "../protocol.ts";
import { enginesFolder, proofPath, withSocketPath } from "./address.ts";
import { Channel } from "./channel.ts";
import type { EngineStatus, FromServer, ToServer, User, When } from "./messages.ts";

/** The engine was on its way out and did not begin the command, which can be given to the next one. */
export class EngineLeaving extends Failure {}

export class EngineStopped extends Failure {}

/** This process cannot write in plank's home, as in the sandbox. */
export class NotAdmitted extends Failure {}

type Line = Channel<FromServer, ToServer>;

const ENDS = { crash: EngineCrash, backend: BackendFailure, stop: EngineStopped };

/** Undefined if nothing listens there. */
export async function dial(home: string, name: string): Promise<Line | undefined> {
  const channel: Line = new Channel();
  try {
    await withSocketPath(home, name, (unix) =>
      Bun.connect<Line>({ unix, data: channel, socket: Channel.handlers() }),
    );
    return channel;
  } catch {
    return undefined;
  }
}

/** Undefined if no server is there, or it ends before it has answered. */
export async function connect(
  home: string,
  name: string,
  emit: Listener,
  signal: AbortSignal,
): Promise<EngineConnection | undefined> {
  const channel = await dial(home, name);
  if (channel === undefined) {
    return undefined;
  }
  const { promise, resolve, reject } = Promise.withResolvers<EngineConnection | undefined>();
  using proofs = new DisposableStack();
  void channel.closed.then(() => resolve(undefined));
  channel.onMessage = (message) => {
    if (message.type === "welcome") {
      resolve(new EngineConnection(name, message.status, channel, emit));
    } else if (message.type === "challenge") {
      const path = proofPath(home, message.challenge);
      try {
        writeFileSync(path, "", { flag: "wx", mode: 0o600 });
        proofs.defer(() => rmSync(path, { force: true }));
        channel.send({ operation: "prove" });
      } catch (error) {
        const rule = `Only a plank that can write in ${enginesFolder(home)} may reach the engine`;
        reject(new NotAdmitted(`${rule}: ${describeError(error)}`));
      }
    }
  };
  try {
    return await untilAborted(promise, signal);
  } catch (error) {
    channel.close();
    throw error;
  }
}

/** A plank's line to a shared engine. */
export class EngineConnection extends EngineLink {
  readonly name: string;
  /** As it was when the connection was made. */
  readonly status: EngineStatus;
  readonly #channel: Line;
  #ending: boolean;

  constructor(name: string, status: EngineStatus, channel: Line, emit: Listener) {
    super(emit);
    this.name = name;
    this.status = status;
    this.#channel = channel;
    this.#ending = status.ending;
    channel.onMessage = (message) => this.#handle(message);
    void channel.closed.then(() =>
      this.finish(this.#ending ? new EngineLeaving("The engine has ended.") : new EngineCrash(KILLED)),
    );
  }

  get alive(): boolean {
    return !this.#ending && this.end === undefined;
  }

  get closed(): Promise<void> {
    return this.#channel.closed;
  }

  join(user: User): void {
    this.#channel.send({ operation: "join", user });
  }

  /** The server closes the connection: at once if the engine stays, and otherwise when its memory is free. */
  async leave(): Promise<void> {
    if (this.end === undefined) {
      this.#channel.send({ id: 0, operation: "leave", input: undefined });
      await this.closed;
    }
    await this.stop();
  }

  async stop(): Promise<void> {
    this.#channel.close();
  }

  /** Resolves once the engine has ended, or has declined to. */
  async askToEnd(when: When): Promise<void> {
    this.#channel.send({ operation: "end", when });
    await this.closed;
  }

  protected send(message: ToEngine): void {
    this.#channel.send(message);
  }

  #handle(message: FromServer): void {
    if (message.type === "ending") {
      this.#ending = true;
    } else if (message.type === "refused") {
      this.reject(message.id, new EngineLeaving("The engine is ending."));
    } else if (message.type === "ended") {
      this.finish(new ENDS[message.cause](message.message));
    } else if (message.type !== "challenge" && message.type !== "welcome") {
      this.receive(message);
    }
  }
}
