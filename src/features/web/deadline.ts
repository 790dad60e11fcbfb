import { Failure } from "../../core/failure.ts";

/** One clock over everything that a call does. */
export interface Deadline {
  signal: AbortSignal;
  millisecondsLeft(): number;
  /** Stops the clock while `work` runs, since a person may take any time over a question. */
  paused(work: () => Promise<void>): Promise<void>;
}

/** Ends at the deadline or an interrupt, even if `work` is in a step that cannot be stopped, as a DNS lookup is. */
export async function withDeadline<Result>(
  subject: string,
  seconds: number,
  interrupt: AbortSignal,
  work: (deadline: Deadline) => Promise<Result>,
): Promise<Result> {
  const controller = new AbortController();
  const ended = Promise.withResolvers<never>();
  const end = (message: string) => {
    ended.reject(new Failure(message));
    controller.abort();
  };
  const expire = () => end(`${subject} timed out after ${seconds} s (web.timeoutSec). Try another source.`);
  const cancel = () => end("the user interrupted this call.");
  let due = performance.now() + seconds * 1000;
  let timer = setTimeout(expire, seconds * 1000);
  const millisecondsLeft = () => Math.max(0, due - performance.now());
  async function paused(question: () => Promise<void>): Promise<void> {
    const left = millisecondsLeft();
    clearTimeout(timer);
    await question();
    controller.signal.throwIfAborted();
    due = performance.now() + left;
    timer = setTimeout(expire, left);
  }
  interrupt.addEventListener("abort", cancel);
  if (interrupt.aborted) {
    cancel();
  }
  try {
    return await Promise.race([ended.promise, work({ signal: controller.signal, millisecondsLeft, paused })]);
  } finally {
    clearTimeout(timer);
    interrupt.removeEventListener("abort", cancel);
  }
}
