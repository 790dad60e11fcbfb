import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import type { AssistantMessage, Conversation, Prefix } from "../../core/conversation.ts";
import type { Engine, Generation, GenerationRequest } from "../../core/engine.ts";
import type { Emit, EndReason } from "../../core/events.ts";
import type { Turn } from "../../core/turn.ts";
import { isLocal } from "../../engine/slot.ts";
import { createEngine } from "../models/engine.ts";
import { type Target, parseTarget } from "../models/target.ts";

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

  async open(reference: string | undefined, signal: AbortSignal): Promise<Model> {
    const { engines, emit } = this.#host;
    const guest = reference === undefined ? undefined : await this.#guest(this.#target(reference));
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

  #target(reference: string): Target {
    const { "provider.name": provider, "provider.baseUrl": baseUrl } = this.#host.settings;
    return parseTarget(reference, { provider, baseUrl }, provider ?? this.#host.addressedTo);
  }

  #guest(target: Target): Promise<Engine> {
    const key = JSON.stringify(target);
    const guest = this.#guests.get(key) ?? this.#create(target);
    this.#guests.set(key, guest);
    return guest;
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

export interface Limits {
  depth: number;
  live: number;
  steps: number;
  schemaRetries: number;
}

/** Wraps a wait for something that other agents are using. */
export type Queueing = <Result>(wait: Promise<Result>) => Promise<Result>;

export interface Model {
  readonly contextWindow: number;
  generate(generation: Generation, queueing: Queueing): Promise<AssistantMessage>;
}

/** What a subagent adds to the one loop. */
export interface Steering {
  /** Comes after the session's own features. */
  feature: Feature;
  maxSteps: number;
  adjust(request: GenerationRequest): GenerationRequest;
  generate(generation: Generation): Promise<AssistantMessage>;
}

export interface Isolation {
  cwd: string;
  /** Cleans up, and says where the work was kept if there was any. */
  finish(): Promise<string | undefined>;
}

export interface WorkItem {
  text: string;
  blockedReason?: string;
  result?: string;
}

/** The session's task list. */
export interface WorkItems {
  find(id: string): WorkItem | undefined;
  link(id: string, result: string): void;
}

export interface TeamParts {
  limits(): Limits;
  newConversation(prefix: Prefix): Conversation;
  /** The model in use, or the one that `reference` names as `/model` would take it. */
  openModel(reference: string | undefined, signal: AbortSignal): Promise<Model>;
  runTurn(turn: Turn, prompt: string, steering: Steering): Promise<{ reason: EndReason; answer?: string }>;
  /** Reads files into the turn's conversation, through the gate. */
  attach(paths: string[], turn: Turn): Promise<void>;
  /** A call's command, path or query, on one line. */
  callSubject(args: unknown): string;
  isolate(name: string, cwd: string, signal: AbortSignal): Promise<Isolation>;
  workItems: WorkItems;
  emit: Emit;
  wake(): void;
}
