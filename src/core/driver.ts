import type { Conversation } from "./conversation.ts";
import type { Emit, EndReason } from "./events.ts";
import type { ServerEntry } from "./mcp-server.ts";
import type { Person } from "./person.ts";
import type { SlashCommand } from "./turn.ts";

export interface Status {
  /** Tokens in the conversation as of the last reply. */
  contextUsed: number;
  /** Zero until the model is open. */
  contextWindow: number;
  /** A few words from each feature that has something to report. */
  items: string[];
}

export interface Exchange {
  prompt: string;
  /** The last thing that the model said after it, if anything. */
  answer: string;
}

export interface DisplaySettings {
  showThinking: boolean;
  showToolCalls: boolean;
  showToolResults: boolean;
  notify: "auto" | "bell" | "off";
  notifyAfterSec: number;
}

/** The agent, as a UI drives it. One `submit` or `resume` runs at a time. */
export interface Driver {
  /** Opens the model and emits `session`. It rejects with a `Failure`; a later `submit` tries again. */
  start(signal: AbortSignal): Promise<void>;
  /**
   * Handles a prompt, slash command or `!` command, and emits one `end`. It never rejects.
   * `piped` follows the prompt as plain data: it is never read for commands or mentions.
   */
  submit(text: string, signal: AbortSignal, piped?: string): Promise<EndReason>;
  /** Runs a turn with no prompt, after a wake-up. */
  resume(signal: AbortSignal): Promise<EndReason>;
  /** Takes input during a turn: an immediate command runs now, and a prompt joins the next step. */
  interject(text: string): void;
  /** The interjected input that no step has taken. */
  queued(): readonly string[];
  /** Removes and returns the interjected input that no step has taken. */
  takeQueued(): string[];
  /** Does background work, such as warming the cache, until it runs out or the next input arrives. */
  idle(): void;
  /** Takes the line that the user is typing whenever it changes, so that a local model can read it while idle. */
  draft(text: string): void;
  /** How many finished jobs the model has not been told about. `resume` tells it. */
  pendingWakeUps(): number;
  /** Calls `listener` when `pendingWakeUps` may have grown. */
  onWakeUp(listener: () => void): void;
  commands(): SlashCommand[];
  /** What a prompt can name with `$`. */
  skills(): SlashCommand[];
  /** The paths under `cwd` that no ignore file hides: as many as can be found while a key waits. */
  files(): string[];
  status(): Status;
  /** Turns to the next mode, for this run, and says in a few words what it means. It may be called during a turn. */
  cycleMode(): string;
  /** Where the conversation stands, for someone who comes back to it. */
  lastExchange(): Exchange | undefined;
  conversation(): Pick<Conversation, "id" | "messages">;
  /** Whether the model runs in this machine's memory. */
  readonly local: boolean;
  /** Between turns: stops idle work and unloads a local model. The next turn loads it again. */
  release(): Promise<void>;
  display(): DisplaySettings;
  readonly cwd: string;
  /** Whether the user has asked to leave. */
  readonly quitting: boolean;
  /** The exit status that the last `submit` calls for. */
  readonly exitStatus: number;
  /** Stops jobs, saves the cache and ends the engine. Calling it twice is harmless. False means that work was lost. */
  close(): Promise<boolean>;
}

interface Connection {
  emit: Emit;
  person: Person;
  /** Defaults to the folder that plank was started in. */
  cwd?: string;
  /** The servers that an editor adds to those in the files. */
  mcpServers?: ServerEntry[];
}

/** Builds an agent that reports to, and asks through, the calling UI. It rejects with a `Failure`. */
export type Connect = (connection: Connection) => Promise<Driver>;
