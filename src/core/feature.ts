import type { AssistantMessage, Conversation, ToolCall } from "./conversation.ts";
import type { Generation } from "./engine.ts";
import type { AgentEvent, Emit, EndReason } from "./events.ts";
import type { AnswerShape } from "./json-schema.ts";
import type { JsonObject } from "./json.ts";
import type { Pager } from "./pager.ts";
import type { Tool, ToolOutput } from "./tool.ts";

/** One agent's prompt and the steps that answer it. Features may key per-turn state on this object. */
export interface Turn {
  readonly conversation: Conversation;
  /** `MAIN_LANE`, unless the agent is a subagent. */
  readonly lane: string;
  /** The agent's working folder, a real path. It may move during the turn, so read it when it is needed. */
  readonly cwd: string;
  /** Of the model that this agent talks to. */
  readonly contextWindow: number;
  readonly pager: Pager;
  /** Set for a subagent. */
  readonly subagent?: {
    /** What the user knows it by. */
    name: string;
    permits(tool: string): boolean;
    answerShape?: AnswerShape;
    /** Generates beside its conversation, with its own model. */
    generate: (generation: Generation) => Promise<AssistantMessage>;
  };
  readonly signal: AbortSignal;
  readonly emit: Emit;
}

export interface SlashCommand {
  /** Without the slash. */
  name: string;
  /** The arguments, as help shows them. */
  usage?: string;
  summary: string;
  /** It only reports, so a UI may run it while a turn is under way. */
  immediate?: boolean;
  /** It also answers to `/NAME:VARIANT`. These are offered for completion; `run` judges the one typed. */
  variants?(): string[];
  /** Returns text to show, or a prompt to send to the model. Bad input throws a `Failure`. */
  run(
    argument: string,
    signal: AbortSignal,
    variant?: string,
  ): Promise<string | { prompt: string } | undefined>;
}

/** A call whose tool is known and whose arguments are valid. */
export interface ResolvedCall {
  id: ToolCall["id"];
  tool: Tool;
  args: JsonObject;
}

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

/** One optional behaviour. Wrappers nest in the order that the features are listed, the first outermost. */
export interface Feature {
  tools?: Tool[];
  lateTools?: LateTools;
  commands?: SlashCommand[];
  /** What `$name` completes to. Each is a command too, unless a real one has its name. */
  skills?(): SlashCommand[];
  /** Joins the system text of new sessions. It must be the same for every project. */
  systemText?: string;
  /** Joins the project part of a new session's prefix. */
  projectText?(): string;
  /** Takes input that is not for the model. Returns whether it did. */
  claimInput?(text: string, signal: AbortSignal): Promise<boolean>;
  /** Sees a whole prompt of the user's before anything is appended for it. A `Failure` refuses it. */
  screenPrompt?(text: string, turn: Turn): Promise<void>;
  /** Gets the typed part of each prompt of the user's just before it is appended, and may append notes. */
  beforePrompt?(text: string, turn: Turn): Promise<void>;
  /** Takes the words that are meant for this feature out of a typed prompt. `beforePrompt` still gets them. */
  stripPrompt?(text: string): string;
  /** Runs before the user's message is appended, and may append notes. */
  beforeTurn?(turn: Turn): Promise<void>;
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
  /** Runs before a summary is written. `instruction` is undefined unless the user asked for one. */
  beforeCompaction?(turn: Turn, instruction: string | undefined): Promise<void>;
  /** What the main agent must still know once its conversation is a summary. It is kept word for word. */
  survivesCompaction?(turn: Turn): string | undefined;
  /** Work for when nobody waits on plank. It must stop soon after the signal. */
  idle?(signal: AbortSignal): Promise<void>;
  /** How many things have happened that call for a turn with no prompt. */
  pendingWakeUps?(): number;
  /** Sees every event that the UI does. */
  observe?(event: AgentEvent): void;
  /** A few words for the status line. */
  status?(): string | undefined;
  close?(): Promise<void>;
}
