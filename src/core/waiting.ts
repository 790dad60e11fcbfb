/** Stops waiting at the signal. The work itself goes on. */
export async function untilAborted<Result>(work: Promise<Result>, signal: AbortSignal): Promise<Result> {
  const { promise: aborted, reject } = Promise.withResolvers<never>();
  const abort = () => reject(signal.reason);
  signal.addEventListener("abort", abort);
  if (signal.aborted) {
    abort();
  }
  try {
    return await Promise.race([work, aborted]);
  } finally {
    signal.removeEventListener("abort", abort);
  }
}

/** Returns a runner that starts each piece of work once the one before has ended, however it ended. */
export function oneAtATime(): <Result>(work: () => Promise<Result>) => Promise<Result> {
  let last: Promise<unknown> = Promise.resolve();
  return (work) => {
    const result = last.then(work);
    last = result.catch(() => undefined);
    return result;
  };
}

/** Settles with `event`, after `seconds`, or on an abort, whichever is first. */
export async function waitFor(
  event: Promise<unknown>,
  seconds: number | undefined,
  signal?: AbortSignal,
): Promise<void> {
  if (signal?.aborted) {
    return;
  }
  const { promise, resolve } = Promise.withResolvers<void>();
  const giveUp = () => resolve();
  const timer = after(seconds, giveUp);
  signal?.addEventListener("abort", giveUp);
  await Promise.race([event, promise]);
  clearTimeout(timer);
  signal?.removeEventListener("abort", giveUp);
}

/** A longer delay overflows, and the timer fires at once. */
const LONGEST_DELAY_MS = 2 ** 31 - 1;

export function after(seconds: number | undefined, action: () => void): Timer | undefined {
  return seconds === undefined ? undefined : setTimeout(action, Math.min(seconds * 1000, LONGEST_DELAY_MS));
}
