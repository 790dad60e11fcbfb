import { join } from "node:path";
import { PromptCache } from "./cache/prompt-cache.ts";
import { type Chat, openChat } from "./chat/chat.ts";
import { describeSampling } from "./chat/sampling.ts";
import { Batcher } from "./decode/batcher.ts";
import { MeasuredCosts } from "./decode/costs.ts";
import { Scheduler } from "./decode/scheduler.ts";
import { digest } from "./fit/identity.ts";
import { type Placed, placeModel } from "./fit/load.ts";
import { libraryFolder, wantsGpu } from "./native/backends.ts";
import { Library } from "./native/library.ts";
import type { Client, EngineOptions, Job, Loaded } from "./protocol.ts";
import { Requests } from "./requests.ts";
import { Vision } from "./vision/vision.ts";

/** A smaller model's step is over so soon that its timings would show only the machine's load. */
const LEAST_PARAMETERS_TO_TIME = 50e6;

export function startRuntime(options: EngineOptions, emit: Job["emit"]): Runtime {
  const folder = libraryFolder(options.libraries, wantsGpu(options));
  return new Runtime(new Library(folder, { log: true }), options, emit);
}

/** A loaded model that answers several clients' requests. Each round blocks, so it runs in the engine's Worker. */
export class Runtime {
  readonly placed: Placed;
  readonly chat: Chat;
  readonly cache: PromptCache;
  readonly costs: MeasuredCosts;
  readonly scheduler: Scheduler;
  readonly #vision: Vision;
  readonly #clients = new Map<Client["id"], Requests>();

  constructor(library: Library, options: EngineOptions, emit: Job["emit"]) {
    const warn = (text: string) => emit({ type: "notice", level: "warning", text });
    this.placed = placeModel(library, options, warn);
    const { model } = this.placed;
    this.#vision = new Vision(this.placed, options);
    this.chat = openChat(model, options.template, this.#vision, options.model.name);
    this.cache = new PromptCache(this.placed, options, warn, this.#vision);
    this.costs = openCosts(this.placed, options);
    this.scheduler = new Scheduler(this.cache, new Batcher(model, this.costs, options.batch));
  }

  join(id: Client["id"], options: EngineOptions): Loaded {
    this.leave(id);
    const { speculate, callsInThinking, cache } = options;
    const { placed, chat, costs } = this;
    const client = { id, speculate, callsInThinking, tipsOnDisk: cache.tipsOnDisk };
    const requests = new Requests({ placed, chat, costs, vision: this.#vision }, client);
    this.#clients.set(id, requests);
    const { model, window, place } = placed;
    const sampling = describeSampling(requests.samplerOptions(options));
    const family = chat.profile?.family;
    const size = window.toLocaleString("en-US");
    const summary = `${options.model.name} on ${place}, ${size}-token window; ${sampling}${family ? `; ${family} profile` : ""}`;
    return { window, slots: model.facts.sequences, parameters: model.facts.parameters, family, summary };
  }

  /** Undefined for a client that has not joined. */
  requestsOf(id: Client["id"]): Requests | undefined {
    return this.#clients.get(id);
  }

  leave(id: Client["id"]): void {
    const client = this.#clients.get(id)?.client;
    this.#clients.delete(id);
    if (client !== undefined) {
      this.scheduler.cancel(client);
      this.cache.leave(client);
    }
  }

  /** Finishes what no answer should wait for. */
  settle(): void {
    this.cache.settle();
    this.costs.save();
  }

  save(): void {
    this.cache.save();
    this.costs.save();
  }

  free(): undefined {
    this.cache.free();
    this.#vision.free();
    this.placed.model.free();
    this.placed.claim.release();
  }
}

function openCosts(
  { model, stateKey, place, onGpu, whollyOnGpu }: Placed,
  options: EngineOptions,
): MeasuredCosts {
  const key = digest(stateKey, place, options.gpuLayers, options.cpuMoe);
  const isTimed = model.facts.parameters >= LEAST_PARAMETERS_TO_TIME;
  const path = isTimed ? join(options.home, "engines", `costs-${key}.json`) : undefined;
  return new MeasuredCosts(whollyOnGpu ? "gpu" : onGpu ? "split" : "cpu", path);
}
