import type { Emit } from "../../core/events.ts";
import { parseJsonObject } from "../../core/json.ts";
import { Stdin, checkInputSize } from "./stdin.ts";

const CONSOLE_SILENCE_MS = 200;

export interface Request {
  text: string;
  controller: AbortController;
}

/** The prompts that have arrived and not ended. The first is the one that runs. */
export class Inbox {
  readonly requests: Request[] = [];
  ended = false;
  failure: Error | undefined;
  #changed = Promise.withResolvers<void>();

  add(text: string): void {
    this.requests.push({ text, controller: new AbortController() });
    this.notify();
  }

  end(failure?: Error): void {
    this.ended = true;
    this.failure = failure;
    this.notify();
  }

  notify(): void {
    this.#changed.resolve();
    this.#changed = Promise.withResolvers();
  }

  changed(): Promise<void> {
    return this.#changed.promise;
  }
}

/** Each burst of input is one prompt. */
export async function readConsolePrompts(inbox: Inbox): Promise<void> {
  const stdin = new Stdin();
  while (!stdin.ended) {
    const text = (await stdin.readUntilSilence(CONSOLE_SILENCE_MS, await stdin.read())).trim();
    if (text !== "" || !stdin.ended) {
      inbox.add(text);
    }
  }
}

export async function readJsonPrompts(inbox: Inbox, emit: Emit): Promise<void> {
  let number = 0;
  for await (const line of readLines(new Stdin())) {
    number += 1;
    const problem = line.trim() === "" ? undefined : takeJsonLine(line, inbox);
    if (problem !== undefined) {
      emit({ type: "notice", level: "warning", text: `Input line ${number} was skipped: ${problem}.` });
    }
  }
}

/** Returns what is wrong with the line, if anything. */
function takeJsonLine(line: string, inbox: Inbox): string | undefined {
  const message = parseJsonObject(line);
  if (message === undefined) {
    return "it is not a JSON object";
  }
  if (message.type === "interrupt") {
    inbox.requests[0]?.controller.abort();
    return undefined;
  }
  if (message.type !== "prompt") {
    return '"type" must be "prompt" or "interrupt"';
  }
  if (typeof message.text !== "string") {
    return '"text" must be a string';
  }
  inbox.add(message.text);
  return undefined;
}

async function* readLines(stdin: Stdin): AsyncGenerator<string> {
  let line = "";
  for (let piece = await stdin.read(); piece !== ""; piece = await stdin.read()) {
    const [first = "", ...later] = piece.split("\n");
    line += first;
    checkInputSize(line.length);
    for (const next of later) {
      yield line;
      line = next;
    }
  }
  yield line;
}
