import type { StreamEvent } from "../../../core/events.ts";

export type Progress = Extract<StreamEvent, { type: "progress" }>;

const INTERVAL_MS = 200;
/** A connection takes about this long to reach its speed. */
const SETTLING_MS = 2000;

/** Turns a stream of byte counts into a few progress events a second, with the time left. */
export function meter(total: number, emit: (progress: Progress) => void) {
  let start = { activity: "", done: 0, time: 0 };
  let last = { done: 0, time: 0 };
  return (activity: string, done: number): void => {
    const time = performance.now();
    if (activity !== start.activity || done < last.done) {
      start = { activity, done, time };
    } else if (time - last.time < INTERVAL_MS && (done < total || done === last.done)) {
      return;
    }
    last = { done, time };
    const elapsed = time - start.time;
    const known = elapsed >= SETTLING_MS && done > start.done;
    const secondsLeft = known
      ? Math.ceil(((total - done) / (done - start.done)) * (elapsed / 1000))
      : undefined;
    emit({ type: "progress", activity, done, total, secondsLeft });
  };
}
