import { readdirSync } from "node:fs";
import { join } from "node:path";
import { Failure, describeError, errorCode } from "../core/failure.ts";

const ID_BYTES = 6;
/** Other programs keep files in the same folder, and only these names are ours. */
const LOG_NAME = /^([0-9a-f]{12})\.jsonl$/;

/** Random from its first digit, so that a few digits name a session. */
export function newSessionId(): string {
  return Buffer.from(crypto.getRandomValues(new Uint8Array(ID_BYTES))).toString("hex");
}

export function logPath(home: string, id: string): string {
  return join(home, "sessions", `${id}.jsonl`);
}

export function storedIds(home: string): string[] {
  const folder = join(home, "sessions");
  try {
    return readdirSync(folder).flatMap((name) => LOG_NAME.exec(name)?.[1] ?? []);
  } catch (error) {
    if (errorCode(error) === "ENOENT") {
      return [];
    }
    throw new Failure(`Cannot list ${folder}: ${describeError(error)}`);
  }
}
