import type { Host } from "../../agent/host.ts";
import type { AssistantMessage } from "../../core/conversation.ts";
import type { Engine, Generation } from "../../core/engine.ts";
import { isLocal } from "../../engine/slot.ts";
import { createEngine } from "../models/engine.ts";
import { type Target, parseTarget } from "../models/target.ts";
import type { Definition } from "./definition.ts";

/** Wraps a wait for something that other agents are using. */
type Queueing = <Result>(wait: Promise<Result>) => Promise<Result>;

export interface Model {
  readonly contextWindow: number;
  generate(generation: Generation, queueing: Queueing): Promise<AssistantMessage>;
}

/** The models that subagents talk to: the one in use, and those that definitions and skeptics name. */
export class SubagentModels {
  readonly #host: Host;
  readonly #guests = new Map<string, Promise<Engine>>();

  constructor(host: Host) {
    this.#host = host;
  }

  /** Whether `reference` is only another model of the server that the user chose. */
  staysOnServer(reference: string): boolean {
    const { provider, baseUrl } = this.#target(reference);
    const { settings } = this.#host;
    const sameAddress = provider === settings["provider.name"] && baseUrl === settings["provider.baseUrl"];
    return provider !== undefined && sameAddress;
  }

  /** The model in use, or the one that the definition names as `/model` would take it. */
  async open({ model: named, modelIsWish }: Definition, signal: AbortSignal): Promise<Model> {
    const { engines, emit } = this.#host;
    const reference = named !== undefined && modelIsWish ? await this.#ifListed(named, signal) : named;
    const guest = reference === undefined ? undefined : await this.#guest(reference);
    const info = guest && (await engines.openGuest(guest, signal));
    const model = guest && info && { name: info.model, local: isLocal(guest) };
    return {
      get contextWindow() {
        return (info ?? engines.info)?.contextWindow ?? Infinity;
      },
      async generate(generation, queueing) {
        const reply = await engines.generate(generation, { guest, queueing });
        if (reply.usage !== undefined) {
          emit({ type: "usage", lane: generation.request.lane, model, ...reply.usage });
        }
        return reply;
      },
    };
  }

  async close(): Promise<void> {
    await Promise.allSettled([...this.#guests.values()].map(async (guest) => (await guest).close()));
  }

  async #ifListed(name: string, signal: AbortSignal): Promise<string | undefined> {
    const { engines, settings } = this.#host;
    // With the provider before it, nothing in the name can lead to a file or another server.
    const isListed = !/\s/.test(name) && (await engines.engine.lists?.(name, signal));
    return isListed ? `${settings["provider.name"]}:${name}` : undefined;
  }

  #target(reference: string): Target {
    const { "provider.name": provider, "provider.baseUrl": baseUrl } = this.#host.settings;
    return parseTarget(reference, { provider, baseUrl }, provider ?? this.#host.addressedTo);
  }

  #guest(reference: string): Promise<Engine> {
    const target = this.#target(reference);
    return this.#guests.getOrInsertComputed(JSON.stringify(target), () => this.#create(target));
  }

  #create({ provider, baseUrl, model }: Target): Promise<Engine> {
    const { settings } = this.#host;
    const own = {
      ...settings,
      "provider.name": provider,
      "provider.baseUrl": baseUrl,
      [provider === undefined ? "engine.model" : "provider.model"]: model,
      // These were chosen for the main model.
      "engine.chatTemplate": undefined,
      "engine.draftModel": undefined,
      "engine.ctx": provider === settings["provider.name"] ? settings["engine.ctx"] : undefined,
    };
    return createEngine({ ...this.#host, settings: own });
  }
}
