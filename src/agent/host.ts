import type { CommandLine } from "../app/command-line.ts";
import type { LoadedSettings } from "../config/layers.ts";
import type { AssistantMessage, Conversation } from "../core/conversation.ts";
import type { Engine, Generation, GenerationRequest } from "../core/engine.ts";
import type { Emit } from "../core/events.ts";
import type { Feature } from "../core/feature.ts";
import type { ServerEntry } from "../core/mcp-server.ts";
import type { Person } from "../core/person.ts";
import type { Sandbox } from "../core/sandbox.ts";
import type { Tool } from "../core/tool.ts";
import type { Worktree } from "../core/worktree.ts";
import type { EngineSlot } from "../engine/slot.ts";
import type { JobTable } from "../features/shell/jobs/table.ts";
import type { Gate } from "./gate.ts";
import type { Agent } from "./loop.ts";

/** Where plank runs and who it talks to. */
export interface Place {
  commandLine: CommandLine;
  home: string;
  /** Both are real paths. `cwd` is where the run begins; `Host.folder` is where the main agent works now. */
  cwd: string;
  projectRoot: string;
  /** Set when a worktree is the project. `from` is the folder that plank was started in. */
  launch?: { from: string; worktree: Worktree };
  emit: Emit;
  person: Person;
  /** From an editor. */
  mcpServers?: ServerEntry[];
}

export interface Configured extends Place, Omit<LoadedSettings, "warnings"> {
  /** Base URLs that only a session's log has named. No key is sent to them. */
  keylessAddresses?: Set<string | undefined>;
}

/** The origin of `engine.model` from the answer to the first start's question until the model has loaded. */
export const JUST_CHOSEN = "your answer";

export interface Safety {
  gate: Gate;
  sandbox: Sandbox;
  describeRules(): string;
  features: Feature[];
}

export interface Sessions {
  current(): Conversation;
  features: Feature[];
}

/** Called after `/rollback`, with the state of the tip that was left behind. */
export type RollbackListener = (abandoned: Pick<Conversation, "state">) => Promise<void>;

/** Everything that wiring may draw on. A feature gets only the few parts that it needs. */
export interface Host extends Configured {
  engines: EngineSlot;
  /** An engine for other settings than those in force, not yet opened. */
  createEngine(settings: Configured["settings"]): Promise<Engine>;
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
  /** Filled in by the shell's wiring, for whoever must know what is running. */
  jobTables: Pick<JobTable, "running">[];
  /** A request that continues `conversation` with the settings in force. */
  request(conversation: Conversation, lane: string): GenerationRequest;
  /** Generates beside the conversation, on the request's lane, and reports the usage. */
  generate(generation: Generation): Promise<AssistantMessage>;
  /** The policy and sandbox in force, as text. */
  describeRules(): string;
  rollbackListeners: RollbackListener[];
  /** Tells the UI that a feature's `pendingWakeUps` has grown. */
  wake(): void;
}
