import { setTimeout as sleep } from "node:timers/promises";
import type { AssistantMessage } from "../../core/conversation.ts";
import type { Engine, EngineInfo, Generation } from "../../core/engine.ts";
import { asOverflow, describe, isTransient, toFailure } from "./diagnose.ts";
import { type ServedModel, discover } from "./discovery.ts";
import { DONE, readEvents } from "./events.ts";
import type { Exchange, HostedOptions, Protocol } from "./protocol.ts";
import { type Quirk, newQuirk, quirksOfModel } from "./quirks.ts";
import { Reply } from "./reply.ts";
import type { Server } from "./server.ts";
import { ServerError } from "./server-error.ts";
import { Silence } from "./silence.ts";
import { expectedPrompt } from "./size.ts";

export class HostedEngine implements Engine {
  readonly #server: Server;
  readonly #protocol: Protocol;
  readonly #options: HostedOptions;
  readonly #quirks = new Set<Quirk>();
  #model: ServedModel | undefined;
  #limit: number | undefined;

  constructor(server: Server, protocol: Protocol, options: HostedOptions) {
    this.#server = server;
    this.#protocol = protocol;
    this.#options = options;
  }

  async open(signal: AbortSignal): Promise<EngineInfo> {
    const model = await this.#served(signal);
    const contextWindow = this.#limit ?? this.#options.contextWindow ?? model.contextWindow ?? 32_768;
    return { model: model.name, contextWindow };
  }

  async generate(generation: Generation): Promise<AssistantMessage> {
    const { request, signal, emit } = generation;
    const model = await this.#served(signal);
    const origin = `${this.#server.provider}:${model.name}`;
    const room = (await this.open(signal)).contextWindow - expectedPrompt(request, origin);
    for (let retries = 0; ;) {
      const reply = new Reply(emit);
      try {
        return await this.#attempt({ request, model, origin, quirks: this.#quirks, room }, reply, generation);
      } catch (error) {
        if (!(error instanceof ServerError)) {
          throw error;
        }
        const overflow = asOverflow(error);
        if (overflow !== undefined) {
          this.#limit = overflow.contextWindow ?? this.#limit;
          throw overflow;
        }
        const quirk = newQuirk(error, this.#quirks);
        if (!reply.begun && quirk !== undefined) {
          this.#quirks.add(quirk);
        } else if (!reply.begun && isTransient(error) && retries < this.#options.retries) {
          emit({ type: "notice", level: "warning", text: `${describe(error)}. Trying again.` });
          await sleep(error.details.retryAfterMs ?? 500 * 2 ** retries, undefined, { signal }).catch(
            () => {},
          );
          retries += 1;
        } else {
          throw toFailure(error, this.#server);
        }
      }
    }
  }

  async close(): Promise<void> {}

  async #served(signal: AbortSignal): Promise<ServedModel> {
    this.#model ??= await discover(this.#server, this.#options.model, signal).catch((error: unknown) => {
      throw error instanceof ServerError ? toFailure(error, this.#server) : error;
    });
    quirksOfModel(this.#model.name).forEach((quirk) => this.#quirks.add(quirk));
    return this.#model;
  }

  async #attempt(exchange: Exchange, reply: Reply, { signal, emit }: Generation): Promise<AssistantMessage> {
    const url = this.#server.baseUrl;
    const { request, origin } = exchange;
    const reader = this.#protocol.read(reply);
    using silence = new Silence(this.#options.timeoutSeconds, emit);
    try {
      const response = await this.#protocol.send(exchange, AbortSignal.any([signal, silence.signal]));
      for await (const event of readEvents(silence.watch(response.body), url)) {
        signal.throwIfAborted();
        silence.broken();
        if (event !== DONE) {
          reader.take(event);
        }
      }
      if (reply.stop === undefined) {
        throw new ServerError("the server closed the stream", { kind: "dropped", url });
      }
    } catch (error) {
      if (!signal.aborted) {
        throw error instanceof ServerError
          ? error
          : new ServerError("the connection closed", { kind: "dropped", url });
      }
      reply.stop = undefined;
    }
    const wire = { origin, ...reader.finish() };
    return { ...reply.toMessage(request.messages, expectedPrompt(request, origin)), wire };
  }
}
