import { fstatSync } from "node:fs";
import type { Emit } from "../../core/events.ts";
import { UsageError } from "../../core/failure.ts";
import { formatBytes } from "../../core/text.ts";

/** Far more than any window holds. The limit stops an endless pipe from filling memory. */
const MOST_INPUT_BYTES = 16e6;
const MOST_WAITING_PROMPTS = 1000;

/** A parent process often leaves a pipe open with nothing to send, and waiting for that would never end. */
const SILENCE_MS = 3000;

export interface OneTurn {
  /** Without one, the piped input is the prompt. */
  prompt: string | undefined;
  waitForStdin: boolean;
}

interface TurnInput {
  text: string;
  piped?: string;
}

/** Standard input as text, in pieces that end at a pause or at the end. */
export class Stdin {
  readonly #reader = Bun.stdin.stream().getReader();
  readonly #decoder = new TextDecoder();
  #reading: Promise<string | undefined> | undefined;
  ended = false;

  /** The next text to arrive, or "" after `patienceMs` of silence or at the end. */
  async read(patienceMs = Infinity): Promise<string> {
    // A read that outlasts our patience is kept for the next call, so no input is lost.
    const reading = (this.#reading ??= this.#readText());
    const { promise: silence, resolve } = Promise.withResolvers<undefined>();
    const timer = patienceMs === Infinity ? undefined : setTimeout(resolve, patienceMs);
    const text = await Promise.race([reading, silence]);
    clearTimeout(timer);
    if (text !== undefined) {
      this.#reading = undefined;
    }
    return text ?? "";
  }

  /** Everything up to the end, or up to `silenceMs` without input. */
  async readUntilSilence(silenceMs: number, opening = ""): Promise<string> {
    let text = opening;
    let bytes = Buffer.byteLength(opening);
    for (let piece = await this.read(silenceMs); piece !== ""; piece = await this.read(silenceMs)) {
      text += piece;
      bytes += Buffer.byteLength(piece);
      checkInputSize(bytes);
    }
    return text;
  }

  async #readText(): Promise<string> {
    let text = "";
    while (text === "" && !this.ended) {
      const { value, done } = await this.#reader.read();
      this.ended = done;
      text = this.#decoder.decode(value, { stream: !done });
    }
    return text;
  }
}

export function checkInputSize(bytes: number): void {
  if (bytes > MOST_INPUT_BYTES) {
    throw new UsageError(
      `The input is over ${formatBytes(MOST_INPUT_BYTES)}. Save it to a file, and name the file in the prompt.`,
    );
  }
}

/** Whether so many prompts wait, or so much text, that no more should be read for now. */
export function isBacklog(prompts: number, characters: number): boolean {
  return prompts > MOST_WAITING_PROMPTS || characters > MOST_INPUT_BYTES;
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
