import type { PromptPlan } from "../cache/prompt-cache.ts";
import type { Keeping, Slot } from "../cache/slot.ts";
import type { Job } from "../protocol.ts";
import type { Decoder } from "./decoder.ts";

/** A request, as the scheduler sees it: a prompt to read, and perhaps a reply to decode. */
export interface Task<Result = unknown> {
  readonly job: Job;
  readonly plan: PromptPlan;
  readonly isBackground: boolean;
  readonly decoder?: Decoder;
  /** Makes its images the ones that the projector knows. */
  showImages(): void;
  /** Makes the answer, and says what is to become of the state. */
  finish(ending: Ending): { result: Result; keeping: Keeping };
  /** Follows `finish` or a failure. */
  release?(): void;
}

interface Ending {
  /** How much of the prompt did not have to be read. */
  reused: number;
  /** What its slot holds, if it has one. */
  held: readonly number[];
  /** The row of the last batch that holds the logits after the prompt. Undefined if it was cancelled first. */
  row?: number;
}

export interface Running {
  task: Task;
  slot: Slot;
  /** How much of the prompt was unread when it got the slot. */
  toRead: number;
}
