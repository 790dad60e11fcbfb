import type { Conversation } from "../../core/conversation.ts";
import { isJsonObject } from "../../core/json.ts";
import type { Turn } from "../../core/turn.ts";
import onForSubagent from "./plan-mode-subagent.md" with { type: "text" };
import on from "./plan-mode.md" with { type: "text" };

const STATE_KEY = "plan";
const TOLD_KEY = "plan.told";
const OFF = "Plan mode is off: you may edit files and run commands.";

interface State {
  on: boolean;
  /** The plan that the user last approved, with its file if it could be saved. */
  approved?: { path?: string };
}

/** Whether the session is in plan mode. The main conversation holds it, for every subagent too. */
export class PlanMode {
  readonly #conversation: () => Conversation;
  /** `--plan` holds in any session that the run turns to, until the user ends it. */
  #forced: boolean;
  #last: Conversation | undefined;

  constructor(conversation: () => Conversation, forced: boolean) {
    this.#conversation = conversation;
    this.#forced = forced;
  }

  get on(): boolean {
    return this.settle().on;
  }

  get approved(): State["approved"] {
    return this.settle().approved;
  }

  /** Records the mode in the session now in use. `/new` inherits it, so as not to allow edits by surprise. */
  settle(): State {
    const conversation = this.#conversation();
    const left = this.#last === conversation ? undefined : this.#last;
    const inherited = left !== undefined && stateOf(left).on && conversation.messages().length === 0;
    this.#last = conversation;
    if ((this.#forced || inherited) && !stateOf(conversation).on) {
      conversation.setState(STATE_KEY, { on: true });
    }
    return stateOf(conversation);
  }

  enter(): void {
    this.#set({ on: true });
  }

  /** Only for what the user did. */
  end(approved: State["approved"]): void {
    this.#forced = false;
    this.#set({ on: false, approved });
  }

  #set(state: State): void {
    this.#last = this.#conversation();
    this.#last.setState(STATE_KEY, state);
  }
}

function stateOf(conversation: Conversation): State {
  const state = conversation.state(STATE_KEY);
  const { on, approved } = isJsonObject(state) ? state : {};
  if (!isJsonObject(approved)) {
    return { on: on === true };
  }
  return { on: on === true, approved: typeof approved.path === "string" ? { path: approved.path } : {} };
}

export function describeMode({ subagent }: Turn, planning: boolean): string {
  return planning ? (subagent ? onForSubagent : on).trim() : OFF;
}

/** What this agent has yet to hear about the mode, if anything. The caller must pass it on. */
export function takeNews(turn: Turn, planning: boolean): string | undefined {
  if ((turn.conversation.state(TOLD_KEY) === true) === planning) {
    return undefined;
  }
  turn.conversation.setState(TOLD_KEY, planning);
  return describeMode(turn, planning);
}
