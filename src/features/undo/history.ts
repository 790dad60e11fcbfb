// What the agent changed, as steps in the session's state, so that it follows resume, fork and rollback.
import { z } from "zod";
import type { Conversation } from "../../core/conversation.ts";

const LATEST_KEY = "changes.latest";
const UNDONE_KEY = "changes.undone";
const MOST_UNDONE = 50;
/** What plank makes when it saves a plan, with the folders on the way. */
const SAVED_PLAN = /\/\.plank(?:\/plans(?:\/(?:\.gitignore|plan-[^/]*\.md))?)?$/;

export const storedVersion = z.object({
  /** Of something `unheld` there is no copy, and `why` gives the reason. */
  kind: z.enum(["file", "link", "folder", "unheld"]),
  /** Empty for a folder. */
  hash: z.string().regex(/^(?:[0-9a-f]{64})?$/),
  mode: z.int().optional(),
  inode: z.number().optional(),
  /** When it was made, if it has other names too or no copy. An inode's number alone is soon used again. */
  born: z.number().optional(),
  why: z.string().optional(),
});

/** What a name on disk held. Undefined stands for nothing there. */
export type Version = z.infer<typeof storedVersion>;

export const storedHead = z.object({ folder: z.string(), commit: z.string() });

/** The commit that was checked out in a folder. */
export type Head = z.infer<typeof storedHead>;

const storedStep = z.object({
  previous: z.string().nullable(),
  turn: z.string(),
  path: z.string(),
  before: storedVersion.optional(),
  after: storedVersion.optional(),
  /** It happened while no call was under way, so it may be the user's work or a job's. */
  unsure: z.boolean().optional(),
  head: storedHead.optional(),
  /** In logs from before folders had steps: the outermost one that was made for this file. */
  ownFolder: z.string().optional(),
});

/** Each step is a state entry of its own that names the one before, so the log grows by one step a change. */
export type Step = z.infer<typeof storedStep> & { id: string };

/** A name's passage from one version to another. */
export type Transition = Omit<Step, "id" | "previous" | "turn" | "head">;

/** A prompt with all that followed from it, which is undone as a whole. */
export interface TurnMark {
  id: string;
  /** From before its first change. */
  head?: Head;
}

type State = Pick<Conversation, "state">;

export function latestStep(conversation: State): string | null {
  const id = conversation.state(LATEST_KEY);
  return typeof id === "string" ? id : null;
}

export function moveTo(conversation: Conversation, step: string | null): void {
  conversation.setState(LATEST_KEY, step);
}

/** The steps that lead to `last`, oldest first, as far back as `belongs` holds. */
export function historyOf(
  conversation: State,
  last = latestStep(conversation),
  belongs: (step: Step, newest: Step) => boolean = () => true,
): Step[] {
  const steps = new Map<string, Step>();
  let newest: Step | undefined;
  for (let id = last; id !== null && !steps.has(id);) {
    const stored = storedStep.safeParse(conversation.state(`changes.step.${id}`)).data;
    const step = stored && { ...stored, id };
    if (step === undefined || !belongs(step, (newest ??= step))) {
      break;
    }
    steps.set(id, step);
    id = step.previous;
  }
  return [...steps.values()].reverse();
}

export function latestTurn(conversation: State): string | undefined {
  return historyOf(conversation, latestStep(conversation), (step, newest) => step === newest)[0]?.turn;
}

export function lastTurn(conversation: State): Step[] {
  return historyOf(conversation, latestStep(conversation), (step, newest) => step.turn === newest.turn);
}

/** Stores a chain of steps after `previous`, and returns its end. */
export function storeSteps(
  conversation: Conversation,
  previous: string | null,
  turn: TurnMark,
  transitions: Transition[],
): string | null {
  for (const [index, { path, before, after, unsure, ownFolder }] of transitions.entries()) {
    const id = crypto.randomUUID();
    const head = index === 0 ? turn.head : undefined;
    const step = { previous, turn: turn.id, path, before, after, unsure, head, ownFolder };
    conversation.setState(`changes.step.${id}`, step);
    previous = id;
  }
  return previous;
}

export function record(conversation: Conversation, turn: TurnMark, transitions: Transition[]): void {
  const steps = transitions.filter((transition) => !isSavedPlan(transition));
  if (steps.length > 0) {
    moveTo(conversation, storeSteps(conversation, latestStep(conversation), turn, steps));
  }
}

/** A job keeps the tree watched between calls, which is when plank saves a plan. */
function isSavedPlan({ path, before, unsure }: Transition): boolean {
  return unsure === true && before === undefined && SAVED_PLAN.test(path);
}

/** An undo moved the history `from` one step back `to` another. `made` ends the chain of what it did to the files. */
const storedUndone = z.object({ from: z.string(), to: z.string().nullable(), made: z.string() });

type Undone = z.infer<typeof storedUndone>;

/** Oldest first. */
export function undoneTurns(conversation: State): Undone[] {
  return z.array(storedUndone).safeParse(conversation.state(UNDONE_KEY)).data ?? [];
}

export function setUndoneTurns(conversation: Conversation, undone: Undone[]): void {
  conversation.setState(UNDONE_KEY, undone.slice(-MOST_UNDONE));
}

/** A folder comes before what is in it. */
export function byPath(left: Transition, right: Transition): number {
  return left.path < right.path ? -1 : 1;
}

export function sameBytes(left: Version | undefined, right: Version | undefined): boolean {
  return left?.kind === right?.kind && left?.hash === right?.hash;
}

/** Of a folder with no copy, only this much can be known: another has taken its name. */
export function isReplacedFolder(left: Version | undefined, right: Version | undefined): boolean {
  return left?.kind === "unheld" && left.hash === "" && sameBytes(left, right) && left.inode !== right?.inode;
}

/** Older logs have no mode for a new file. */
export function sameVersion(left: Version | undefined, right: Version | undefined): boolean {
  const hasSameMode = (left?.mode ?? right?.mode) === (right?.mode ?? left?.mode);
  return sameBytes(left, right) && hasSameMode && !isReplacedFolder(left, right);
}

export interface NetChange extends Transition {
  /** Set if someone else changed the file between two of the steps, with what they left. */
  interleaved?: { theirs: Version | undefined };
}

/** For each name that ends up changed, from before its first transition to after its last. */
export function netChanges(transitions: Transition[]): NetChange[] {
  const net = new Map<string, NetChange>();
  for (const transition of transitions) {
    const { path, before, after, unsure } = transition;
    const earlier = net.get(path) ?? { ...transition, after: before, interleaved: undefined };
    const interleaved = sameVersion(earlier.after, before) ? earlier.interleaved : { theirs: before };
    net.set(path, { ...earlier, after, interleaved, unsure: earlier.unsure || unsure });
  }
  return [...net.values()].filter(
    ({ before, after, interleaved }) => interleaved ?? !sameVersion(before, after),
  );
}

/** Back along the steps that only `from` has, then on along those that only `to` has. */
export function routeBetween(from: Step[], to: Step[]): Transition[] {
  const shared = from.filter(({ id }, index) => to[index]?.id === id).length;
  const back = from.slice(shared).map(({ path, before, after }) => ({ path, before: after, after: before }));
  return [...back.reverse(), ...to.slice(shared)];
}
