import type { AssistantMessage, Conversation } from "../core/conversation.ts";
import type { Generation } from "../core/engine.ts";
import type { AgentEvent, EndReason } from "../core/events.ts";
import type { Tool, ToolOutput } from "../core/tool.ts";
import type { ResolvedCall, SlashCommand, Turn } from "../core/turn.ts";
import type { Stage } from "./pipeline.ts";

/** What follows a step: the turn ends, or the model is given a note and asked again. */
export type Verdict = { end: EndReason } | { note: string };

/** Tools that arrive while plank runs. The prefix does not wait for them, and each wait here has a deadline. */
export interface LateTools {
  current(): Tool[];
  /** Waits until no more are on their way. */
  settle(signal: AbortSignal): Promise<void>;
  /** Waits for those that a search may want. Returns a line for each source that is still missing. */
  beforeSearch(query: string, signal: AbortSignal): Promise<string[]>;
  /** Waits for those that `text` names. Returns a stand-in for each that cannot come, which says why. */
  beforeCall(text: string, signal: AbortSignal): Promise<Tool[]>;
}

/** What a feature, or one part of a feature, adds to the agent. Hooks run in the order of `app/assemble.ts`, apart from those with a `stage`. */
export interface Feature {
  /** Its place in `pipeline.ts`, which `aroundGenerate`, `aroundCall`, `afterStep` and `afterRollback` need. */
  stage?: Stage;
  tools?: Tool[];
  commands?: SlashCommand[];
  /** Joins the system text of new sessions. It must be the same for every project. */
  systemText?: string;
  /** Joins the project part of a new session's prefix. */
  projectText?(): string;
  /** Gets the typed part of each prompt of the user's just before it is appended, and may append notes. */
  beforePrompt?(text: string, turn: Turn): Promise<void>;
  /** Runs before the user's message is appended, and may append notes. */
  beforeTurn?(turn: Turn): Promise<void>;
  /** Follows `beforeTurn`. It changes nothing but the turn's conversation, so it is also tried on a copy while the user types. */
  openingNotes?(turn: Turn): Promise<void>;
  /** Runs before each generation, and may append notes. */
  beforeStep?(turn: Turn): Promise<void>;
  aroundGenerate?(
    generation: Generation,
    next: (generation: Generation) => Promise<AssistantMessage>,
    turn: Turn,
  ): Promise<AssistantMessage>;
  /** Wraps the gate and the run, so `next` may be refused, and may be called again. */
  aroundCall?(
    call: ResolvedCall,
    next: (call: ResolvedCall) => Promise<ToolOutput>,
    turn: Turn,
  ): Promise<ToolOutput>;
  /** Runs once the reply and its results are stored. The first verdict counts. */
  afterStep?(reply: AssistantMessage, turn: Turn): Promise<Verdict | undefined>;
  /** Runs when an attempt at the turn is given up, before its files and conversation go back to the start. */
  beforeRestart?(turn: Turn): Promise<void>;
  /** What the main agent must still know once its conversation is a summary. It is kept word for word. */
  survivesCompaction?(turn: Turn): string | undefined;
  /** Runs after `/rollback` or `/rewind`, with the state of the tip that was left behind. `withFiles`: the user asked for the files too. */
  afterRollback?(abandoned: Pick<Conversation, "state">, withFiles: boolean): Promise<void>;
  /** Work for when nobody waits on plank. It must end soon after the signal. "stop" skips that of later features. */
  idle?(signal: AbortSignal): Promise<"stop" | void>;
  /** How many things have happened that call for a turn with no prompt. */
  pendingWakeUps?(): number;
  /** Sees every event that the UI does. */
  observe?(event: AgentEvent): void;
  /** A few words for the status line. */
  status?(): string | undefined;
  close?(): Promise<void>;
}
