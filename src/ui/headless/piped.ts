import { fstatSync } from "node:fs";
import type { Emit } from "../../core/events.ts";
import { UsageError } from "../../core/failure.ts";
import { Stdin } from "./stdin.ts";

/** A parent process often leaves a pipe open with nothing to send, and waiting for that would never end. */
const SILENCE_MS = 3000;

export interface OneTurn {
  /** Without one, the piped input is the prompt. */
  prompt: string | undefined;
  waitForStdin: boolean;
}

export interface TurnInput {
  text: string;
  piped?: string;
}

/** The prompt of a one-turn run, with whatever was piped in. */
export async function readTurnInput({ prompt, waitForStdin }: OneTurn, emit: Emit): Promise<TurnInput> {
  const typed = prompt?.trim() ? prompt : undefined;
  const patient = waitForStdin || prompt === undefined;
  const piped = patient || !fstatSync(0).isCharacterDevice() ? await readPiped(patient, emit) : "";
  if (piped.includes("\0")) {
    throw new UsageError("The piped input is not UTF-8 text. Name the file in the prompt instead.");
  }
  if (piped.trim() !== "") {
    // Piped text may be anyone's, so a space keeps it from being run as an unconfined command.
    return typed === undefined ? { text: piped.trimEnd().replace(/^!/, " !") } : { text: typed, piped };
  }
  if (typed === undefined) {
    throw new UsageError("The prompt is empty. Give one with -p or on stdin, or start plank in a terminal.");
  }
  return { text: typed };
}

async function readPiped(patient: boolean, emit: Emit): Promise<string> {
  const stdin = new Stdin();
  const text = await stdin.readUntilSilence(SILENCE_MS);
  if (stdin.ended) {
    return text;
  }
  if (patient) {
    emit({ type: "notice", text: "Waiting for the end of stdin." });
    return stdin.readUntilSilence(Infinity, text);
  }
  const outcome = text === "" ? "it was skipped" : "only what came before is used";
  const notice = `Stdin was silent for ${SILENCE_MS / 1000} s, so ${outcome}. Use --stdin to wait for it.`;
  emit({ type: "notice", level: "warning", text: notice });
  return text;
}
