import type { Configured } from "../config/configured.ts";
import type { AssistantMessage, Conversation } from "../core/conversation.ts";
import { type Generation, type GenerationRequest, MAIN_LANE } from "../core/engine.ts";
import type { Pager } from "../core/page.ts";
import type { Sandbox } from "../core/sandbox.ts";
import type { Tool } from "../core/tool.ts";
import type { Turn } from "../core/turn.ts";
import type { EngineSlot } from "../engine/slot.ts";
import type { Safety } from "../safety/safety.ts";
import { dispatch } from "./dispatch.ts";
import type { Feature } from "./feature.ts";
import { Gate } from "./gate.ts";
import type { Agent } from "./loop.ts";
import { buildRequest, stepRequest } from "./request.ts";
import type { Toolbox } from "./tools/toolbox.ts";

/** What all features share. */
export interface Host extends Configured {
  engines: EngineSlot;
  sandbox: Sandbox;
  /** Whether the policy shows this file, given by its real path, without asking. */
  mayRead(path: string): boolean;
  /** What `runTurn` needs. The main agent and every subagent share it. */
  agent: Agent;
  /** Every tool. The list is filled once all features are made. */
  tools: readonly Tool[];
  conversation(): Conversation;
  /** The main agent's working folder, which moves with a worktree. */
  folder(): string;
  /** A request that continues `conversation` with the settings in force. */
  request(conversation: Conversation, lane: string): GenerationRequest;
  /** Generates beside the conversation, on the request's lane, and reports the usage. */
  generate: (generation: Generation) => Promise<AssistantMessage>;
  /** Tells the UI that a feature's `pendingWakeUps` has grown. */
  wake(): void;
}

/** `features` and `toolbox` are filled afterwards, since each feature is made with the host. */
export function createHost(
  configured: Configured,
  features: Feature[],
  toolbox: Toolbox,
  safety: Safety,
  given: Pick<Host, "engines" | "conversation" | "folder" | "wake">,
): Host {
  const { settings, emit } = configured;
  const gate = new Gate(safety, configured.person);
  // Every generation passes through here, a side one too, so that each reports its usage once.
  async function generate(generation: Generation): Promise<AssistantMessage> {
    const reply = await given.engines.generate(generation);
    if (reply.usage !== undefined) {
      emit({ type: "usage", lane: generation.request.lane, ...reply.usage });
    }
    return reply;
  }
  const agent: Agent = {
    features,
    get maxSteps() {
      return settings["agent.maxSteps"] ?? Infinity;
    },
    request: (turn, step) => stepRequest(host, toolbox, turn, step),
    generate,
    async dispatch(calls, turn) {
      await dispatch({ tools: await toolbox.forCalls(calls, turn.signal), features, gate }, calls, turn);
    },
  };
  const host: Host = {
    ...configured,
    ...given,
    sandbox: safety.sandbox,
    agent,
    generate,
    mayRead: (path) => safety.mayRead(path),
    get tools() {
      return toolbox.all();
    },
    request: (conversation, lane) =>
      buildRequest(settings, toolbox.callable({ conversation }), conversation, lane),
  };
  return host;
}

/** A turn of the agent that the user talks to. */
export function mainTurn(host: Host, pager: Pager, signal: AbortSignal): Turn {
  return {
    conversation: host.conversation(),
    lane: MAIN_LANE,
    get cwd() {
      return host.folder();
    },
    get contextWindow() {
      return host.engines.info?.contextWindow ?? Infinity;
    },
    pager,
    signal,
    emit: host.emit,
  };
}
