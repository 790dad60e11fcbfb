import type { Job } from "./job.ts";

/** How one run of a command is steered, and learnt about, by whoever may give it the GPU. */
export interface RunControl {
  /** Awaited once the command is allowed, just before it starts. */
  prepare?: () => Promise<void>;
  /** Waits for the command's end, however long that takes. */
  toEnd?: boolean;
  /** Gets the job when the wait is over, with the text that reports it. */
  onReport?: (job: Job, text: string) => void;
}
