import type { Agent } from "../agent/loop.ts";
import { describeError } from "../core/failure.ts";
import type { Turn } from "../core/feature.ts";
import { attachMentions } from "../features/files/attachments/attach.ts";

/** Throws if a feature refuses the prompt. */
export async function screenPrompt({ features }: Agent, prompt: string, turn: Turn): Promise<void> {
  for (const feature of features) {
    await feature.screenPrompt?.(prompt, turn);
  }
}

/** What the model sees of a typed prompt. */
export function stripPrompt({ features }: Agent, typed: string): string {
  return features.reduce((text, feature) => feature.stripPrompt?.(text) ?? text, typed) || typed;
}

/** Appends what the typed part of a prompt calls for, such as files and skills. */
export async function preparePrompt(agent: Agent, typed: string, turn: Turn): Promise<void> {
  await attachMentions(agent, typed, turn);
  for (const feature of typed === "" ? [] : agent.features) {
    await feature.beforePrompt?.(typed, turn);
  }
}

/** Adds a prompt that was typed during the turn. The turn goes on even if the prompt is refused. */
export async function joinTurn(agent: Agent, text: string, turn: Turn): Promise<void> {
  try {
    await screenPrompt(agent, text, turn);
  } catch (error) {
    turn.emit({ type: "notice", level: "warning", text: `Not sent: ${text}\n${describeError(error)}` });
    return;
  }
  await preparePrompt(agent, text, turn);
  turn.conversation.append({ type: "user", text: stripPrompt(agent, text) });
}
