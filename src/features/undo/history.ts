import { z } from "zod";
import type { Conversation } from "../../core/conversation.ts";

const LATEST_KEY = "changes.latest";

const version = z.object({
  kind: z.enum(["file", "link"]),
  hash: z.string().regex(/^[0-9a-f]{64}$/),
  mode: z.int().optional(),
});

/** An entry as the session log stores it. */
export type Version = z.infer<typeof version>;

const storedStep = z.object({
  previous: z.string().nullable(),
  turn: z.string(),
  path: z.string(),
  before: version.optional(),
  after: version.optional(),
  ownFolder: z.string().optional(),
});

/** A file's passage from one content to another. Undefined stands for no file. */
export type Transition = Omit<Step, "id" | "previous" | "turn">;

/** Each step is a state entry of its own that names the one before, so the log grows by one step a change. */
export type Step = z.infer<typeof storedStep> & { id: string };

/** Oldest first. */
export function historyOf(conversation: Pick<Conversation, "state">): Step[] {
  const steps = new Map<string, Step>();
  let id = conversation.state(LATEST_KEY);
  while (typeof id === "string" && !steps.has(id)) {
    const step = storedStep.safeParse(conversation.state(`changes.step.${id}`)).data;
    if (step !== undefined) {
      steps.set(id, { ...step, id });
    }
    id = step?.previous;
  }
  return [...steps.values()].reverse();
}

export function record(conversation: Conversation, turn: string, transitions: Transition[]): void {
  let previous = conversation.state(LATEST_KEY) ?? null;
  for (const { path, before, after, ownFolder } of transitions) {
    const id = crypto.randomUUID();
    conversation.setState(`changes.step.${id}`, { previous, turn, path, before, after, ownFolder });
    previous = id;
  }
  conversation.setState(LATEST_KEY, previous);
}

/** Drops `step` and all that follow it. */
export function forgetFrom(conversation: Conversation, step: Step): void {
  conversation.setState(LATEST_KEY, step.previous);
}

export function sameVersion(left: Version | undefined, right: Version | undefined): boolean {
  return left?.kind === right?.kind && left?.hash === right?.hash;
}

export interface NetChange extends Transition {
  /** Something other than the file tools changed the file between two of the steps. */
  interleaved: boolean;
}

/** For each file, from before its first transition to after its last. */
export function netChanges(transitions: Transition[]): NetChange[] {
  const net = new Map<string, NetChange>();
  for (const transition of transitions) {
    const earlier = net.get(transition.path);
    const interleaved = earlier
      ? earlier.interleaved || !sameVersion(earlier.after, transition.before)
      : false;
    net.set(transition.path, { ...(earlier ?? transition), after: transition.after, interleaved });
  }
  return [...net.values()];
}
