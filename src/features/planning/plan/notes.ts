import type { Turn } from "../../../core/turn.ts";
import onForSubagent from "./on-subagent.md" with { type: "text" };
import on from "./on.md" with { type: "text" };

const TOLD_KEY = "plan.told";
const OFF = "Plan mode is off: you may edit files and run commands.";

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
