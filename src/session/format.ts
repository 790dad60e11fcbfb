import { readdirSync } from "node:fs";
import { join } from "node:path";
import type { Message, Prefix } from "../core/conversation.ts";
import { Failure, describeError, errorCode } from "../core/failure.ts";

/** Raise it for any change that an older plank would misread, and keep reading every older version. */
export const FORMAT_VERSION = 1;
const ID_BYTES = 6;
/** Other programs keep files in the same folder, and only these names are ours. */
const LOG_NAME = /^([0-9a-f]{12})\.jsonl$/;

export type Change =
  | { type: "prefix"; prefix: Prefix }
  | { type: "message"; message: Message }
  | { type: "state"; key: string; value?: unknown }
  | { type: "rebuild"; reason: string; messages: Message[]; prefix?: Prefix }
  | { type: "checkpoint"; name: string }
  /** Its parent is the entry that it returns to. */
  | { type: "rollback" };

/** Every later line. Ids count from 1, and the first entry's parent is 0. */
export type Entry = { id: number; parent: number; time: string } & Change;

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
