import type { Choice } from "../../core/person.ts";
import type { Completion } from "./input/complete.ts";
import type { Page } from "./view/transcript.ts";

export interface Question<Value> {
  text: string;
  choices: Choice<Value>[];
  /** The last choice is the one that changes nothing. */
  lastIsSafe?: boolean;
  /** The last choice is selected at first. */
  startAtNo?: boolean;
  /** Any number of the choices may be taken. */
  several?: boolean;
  signal?: AbortSignal;
}

/** What the REPL needs of a terminal. One kind can move its cursor, and the other only print. */
export interface Surface extends Page {
  /** Whether the user is in the middle of a line. */
  readonly drafting: boolean;
  /** Whether the terminal has already shown what was sent. */
  readonly echoes: boolean;
  /** Called when the REPL starts to wait for input. */
  ready(): void;
  update(): void;
  /** Puts text that was never sent back where the user can edit it. */
  giveBack(texts: string[]): void;
  /** Resolves to what was chosen, which is nothing if the question is cancelled. */
  ask<Value>(question: Question<Value>): Promise<Value[]>;
  lend<Result>(work: () => Promise<Result>): Promise<Result>;
  /** Gives the terminal back. Printing still works. */
  close(): void;
}

/** What a surface needs of the REPL. */
export interface Controls {
  /** With `steer`, the text joins a running turn instead of waiting for its end. */
  send(text: string, steer: boolean): void;
  /** Stops whatever is running. Returns false if nothing is. */
  interrupt(): boolean;
  /** Like `interrupt`, but gives up on what has been told to stop and has not. */
  insist(): boolean;
  leave(status: number): void;
  /** There will be no more input. */
  endInput(): void;
  /** The user is no longer in the middle of a line. */
  draftCleared(): void;
  complete(before: string): Completion | undefined;
  /** What to show around the line being typed. */
  view(width: number): { above: string[]; status: string; title: string | undefined };
}

/** The index of the choice that `word` numbers or begins to spell, or -1. */
export function findChoice({ choices }: Question<unknown>, word: string): number {
  const wanted = word.toLowerCase();
  const numbered = choices.findIndex((_, index) => wanted === String(index + 1));
  if (numbered >= 0 || wanted === "") {
    return numbered;
  }
  return choices.findIndex(({ label }) => label.toLowerCase().startsWith(wanted));
}

export function valuesAt<Value>({ choices }: Question<Value>, indexes: number[]): Value[] {
  return choices.filter((_, index) => indexes.includes(index)).map(({ value }) => value);
}
