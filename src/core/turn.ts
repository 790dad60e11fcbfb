import type { AssistantMessage, Conversation, ToolCall } from "./conversation.ts";
import type { Generation } from "./engine.ts";
import type { Emit } from "./events.ts";
import type { AnswerShape } from "./json-schema.ts";
import type { JsonObject } from "./json.ts";
import type { Pager } from "./page.ts";
import type { Tool } from "./tool.ts";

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
    /** The name of its definition, or the one that it was started under. */
    type?: string;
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
