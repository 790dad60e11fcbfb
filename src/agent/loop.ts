import type { AssistantMessage, ToolCall } from "../core/conversation.ts";
import type { Generation, GenerationRequest } from "../core/engine.ts";
import type { EndReason } from "../core/events.ts";
import type { Turn } from "../core/turn.ts";
import type { Feature, Verdict } from "./feature.ts";
import { inOrder } from "./pipeline.ts";

export interface Agent {
  features: Feature[];
  maxSteps: number;
  /** The request for this step of the turn, from the conversation as it now stands. */
  request(turn: Turn, step: number): GenerationRequest;
  generate(generation: Generation): Promise<AssistantMessage>;
  /** Appends exactly one result for each call. */
  dispatch(calls: ToolCall[], turn: Turn): Promise<void>;
}

export interface Outcome {
  reason: EndReason;
  answer?: string;
  cut?: boolean;
  check?: "passed" | "failed";
}

/** Generates and dispatches until the model asks for nothing more. `open` appends the prompt, if there is one. */
export async function runTurn(agent: Agent, turn: Turn, open?: () => unknown): Promise<Outcome> {
  for (const feature of agent.features) {
    await feature.beforeTurn?.(turn);
    await feature.openingNotes?.(turn);
  }
  await open?.();
  return runSteps(agent, turn);
}

/** A further attempt at a turn starts here. */
export async function runSteps(agent: Agent, turn: Turn): Promise<Outcome> {
  for (let step = 0; step < agent.maxSteps; step++) {
    const reply = await runStep(agent, turn, step);
    const answer = reply.calls.length === 0 ? reply.text : undefined;
    if (turn.signal.aborted) {
      return { reason: "interrupted", answer };
    }
    const verdict = await judge(agent, turn, reply);
    if (verdict === undefined && answer !== undefined) {
      return { reason: "done", answer, cut: reply.stop === "length" };
    }
    if (verdict !== undefined && "end" in verdict) {
      return { reason: verdict.end };
    }
    if (verdict !== undefined) {
      turn.conversation.append({ type: "note", text: verdict.note });
    }
  }
  return { reason: "max_steps" };
}

async function runStep(agent: Agent, turn: Turn, step: number): Promise<AssistantMessage> {
  for (const feature of agent.features) {
    await feature.beforeStep?.(turn);
  }
  const generate = inOrder(agent.features, "aroundGenerate").reduceRight(
    (next, feature) => (generation: Generation) =>
      feature.aroundGenerate?.(generation, next, turn) ?? next(generation),
    (generation: Generation) => agent.generate(generation),
  );
  const reply = await generate({ request: agent.request(turn, step), emit: turn.emit, signal: turn.signal });
  turn.conversation.append(reply);
  await agent.dispatch(reply.calls, turn);
  return reply;
}

async function judge(agent: Agent, turn: Turn, reply: AssistantMessage): Promise<Verdict | undefined> {
  for (const feature of inOrder(agent.features, "afterStep")) {
    const verdict = await feature.afterStep?.(reply, turn);
    if (verdict !== undefined) {
      return verdict;
    }
  }
  return undefined;
}
