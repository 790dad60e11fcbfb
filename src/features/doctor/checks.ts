import { describeError } from "../../core/failure.ts";
import { waitFor } from "../../core/waiting.ts";

/** What a check saw, or why it does not apply. */
export type Finding = string | { skipped: string };

export interface Check {
  name: string;
  /** An earlier check that must pass for this one to mean anything. */
  needs?: Check;
  /** What the user can do when it fails. */
  remedy: string;
  /** It fails by throwing, and stops what it started when the signal is raised. */
  run(signal: AbortSignal): Promise<Finding>;
}

export interface Result {
  check: Check;
  verdict: "ok" | "skip" | "FAIL";
  detail: string;
}

/** How long a stopped check may take to clear up. A process that is stuck in a driver may never end. */
const CLEARING_UP_SECONDS = 5;

/** Runs the checks in order. Only an interrupt stops the ones after a failure, and then this throws. */
export async function* runChecks(
  checks: Check[],
  limitSeconds: number,
  signal: AbortSignal,
): AsyncGenerator<Result> {
  const results = new Map<Check, Result>();
  for (const check of checks) {
    const earlier = check.needs && results.get(check.needs);
    const result =
      earlier === undefined || earlier.verdict === "ok"
        ? await attempt(check, limitSeconds, signal)
        : skipAfter(earlier, check);
    signal.throwIfAborted();
    results.set(check, result);
    yield result;
  }
}

function skipAfter(earlier: Result, check: Check): Result {
  const detail = earlier.verdict === "skip" ? earlier.detail : `"${earlier.check.name}" failed`;
  return { check, verdict: "skip", detail };
}

async function attempt(check: Check, limitSeconds: number, signal: AbortSignal): Promise<Result> {
  const stopping = new AbortController();
  let result: Result | undefined;
  const settled = settle(check, stopping.signal).then((outcome) => void (result = outcome));
  await waitFor(settled, limitSeconds, signal);
  if (result !== undefined) {
    return result;
  }
  stopping.abort();
  await waitFor(settled, CLEARING_UP_SECONDS);
  return { check, verdict: "FAIL", detail: `It did not finish in ${limitSeconds} s, and was stopped.` };
}

async function settle(check: Check, signal: AbortSignal): Promise<Result> {
  try {
    const finding = await check.run(signal);
    return typeof finding === "string"
      ? { check, verdict: "ok", detail: finding }
      : { check, verdict: "skip", detail: finding.skipped };
  } catch (error) {
    return { check, verdict: "FAIL", detail: describeError(error) };
  }
}
