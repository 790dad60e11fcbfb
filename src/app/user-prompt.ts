import type { Agent } from "../agent/loop.ts";
import { describeError } from "../core/failure.ts";
import type { Turn } from "../core/turn.ts";
import { withoutSkip } from "../features/code-search/index/retrieval.ts";
import { attachMentions } from "../features/files/attachments.ts";
import type { Assembly } from "./assemble.ts";

/** What the model sees of a typed prompt. */
export function stripPrompt(typed: string): string {
  return withoutSkip(typed) || typed;
}

/** Appends what the typed part of a prompt calls for, such as files and skills. */
export async function preparePrompt(agent: Agent, typed: string, turn: Turn): Promise<void> {
  await attachMentions(agent, typed, turn);
  for (const feature of typed === "" ? [] : agent.features) {
    await feature.beforePrompt?.(typed, turn);
  }
}

/** Adds a prompt that was typed during the turn. The turn goes on even if the prompt is refused. */
export async function joinTurn({ host, hooks }: Assembly, text: string, turn: Turn): Promise<void> {
  try {
    await hooks.screenPrompt(text, turn);
  } catch (error) {
    turn.emit({ type: "notice", level: "warning", text: `Not sent: ${text}\n${describeError(error)}` });
    return;
  }
  await preparePrompt(host.agent, text, turn);
  turn.conversation.append({ type: "user", text: stripPrompt(text) });
}
