import { Failure } from "../../../core/failure.ts";
import { formatBytes } from "../../../core/text.ts";
import { findShell } from "../../../platform/environment.ts";
import type { JobTable } from "./table.ts";

/** Linux takes 128 KiB in one argument. A longer command runs from a file. */
const MOST_ARGUMENT_BYTES = 100_000;
const MOST_COMMAND_BYTES = 1_000_000;

export function checkCommand(command: string): void {
  if (command.includes("\0")) {
    throw new Failure("a command cannot contain a NUL character. To output one, use printf '\\0'.");
  }
  if (Buffer.byteLength(command) > MOST_COMMAND_BYTES) {
    throw new Failure(`a command can be at most ${formatBytes(MOST_COMMAND_BYTES)}. Put the data in a file.`);
  }
}

/** The argument list that runs a checked `command`. */
export function shellArguments(command: string, jobs: Pick<JobTable, "saveScript">): string[] {
  if (Buffer.byteLength(command) > MOST_ARGUMENT_BYTES) {
    return [findShell(), jobs.saveScript(command, "sh")];
  }
  return [findShell(), "-c", "--", command];
}

/** Whether the command puts its last part in the background. */
export function endsInAmpersand(command: string): boolean {
  return /(?<![&\\>])&$/.test(command.trimEnd().slice(-2));
}
