import type { Feature } from "../../agent/feature.ts";
import type { AssistantMessage, Conversation, Prefix } from "../../core/conversation.ts";
import type { Generation, GenerationRequest } from "../../core/engine.ts";
import type { Emit, EndReason } from "../../core/events.ts";
import type { Turn } from "../../core/turn.ts";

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
