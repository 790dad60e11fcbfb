import type { Configured } from "../config/configured.ts";
import type { AssistantMessage, Conversation } from "../core/conversation.ts";
import type { Generation, GenerationRequest } from "../core/engine.ts";
import type { Sandbox } from "../core/sandbox.ts";
import type { Tool } from "../core/tool.ts";
import type { EngineSlot } from "../engine/slot.ts";
import type { Feature } from "./feature.ts";
import type { Gate } from "./gate.ts";
import type { Agent } from "./loop.ts";

export interface Safety {
  gate: Gate;
  sandbox: Sandbox;
  describeRules(): string;
  features: Feature[];
}

/** What all features share. */
export interface Host extends Configured {
  engines: EngineSlot;
  sandbox: Sandbox;
  /** Whether the policy shows this file, given by its real path, without asking. */
  mayRead(path: string): boolean;
  /** What `runTurn` needs. The main agent and every subagent share it. */
  agent: Agent;
  /** Every tool. The list is filled once all features are wired. */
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
