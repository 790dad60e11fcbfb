import { errorCode } from "../core/failure.ts";

/** Whether no process has this id, so that files named after it can be cleared away. */
export function hasEnded(pid: number): boolean {
  try {
    // Signal 0 is never delivered: it only asks whether the process exists.
    return !process.kill(pid, 0);
  } catch (error) {
    return errorCode(error) === "ESRCH";
  }
}
