import type { Approval, ApprovalRequest, Choice, Person } from "../../core/person.ts";
import { oneAtATime } from "../../core/waiting.ts";
import type { Bell } from "./bell.ts";
import type { Completion } from "./input/complete.ts";
import type { Page, Transcript } from "./view/transcript.ts";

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
  /** Resolves to the next line that the user sends, which may be empty. */
  askLine(text: string, signal: AbortSignal): Promise<string>;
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
  /** The line that is being typed. With an empty one, the user is no longer in the middle of a line. */
  draftChanged(text: string): void;
  warn(text: string): void;
  /** Prints a recent result in full. */
  expand(): Promise<void>;
  /** Hands the terminal to a program that the user asked for, once no question needs it. */
  lendTerminal(work: () => Promise<void>): Promise<void>;
  /** Turns to the next mode, and says what it means. Nothing while plank is starting. */
  cycleMode(): string | undefined;
  complete(before: string): Completion | undefined;
  /** What to show around the line being typed. */
  view(width: number): { above: string[]; status: string; title: string | undefined };
}

const YES_OR_NO: Choice<boolean>[] = [
  { value: true, label: "Yes" },
  { value: false, label: "No" },
];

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

function approvals({
  alwaysIsSaved,
  prefixes,
  covers = "calls like this",
}: ApprovalRequest): Choice<Approval>[] {
  const lasting = alwaysIsSaved ? "saved in your settings" : `${covers}, until plank exits`;
  const hint = prefixes?.join(", ") ?? lasting;
  return [
    { value: "once", label: "Yes" },
    { value: "always", label: "Always", hint },
    { value: "no", label: "No" },
  ];
}

function howLong(prefixes: string[]): Question<Approval> {
  const patterns = prefixes.map((prefix) => `  ${prefix}\n`).join("");
  return {
    text: `Always allow these, with any arguments in place of *?\n${patterns}plank still asks before a loss that /undo cannot mend.`,
    choices: [
      { value: "prefixes", label: "Until plank exits" },
      { value: "saved", label: "Save for this project", hint: "in your own settings" },
      { value: "always", label: "Only this exact command", hint: "until plank exits" },
    ],
  };
}

/** The user at the terminal. `currentSignal` gives the signal of whatever is running. */
export function personAt(
  surface: Surface,
  transcript: Transcript,
  bell: Bell,
  currentSignal: () => AbortSignal,
): Person {
  // There is one terminal, so its users take turns.
  const inTurn = oneAtATime();
  async function ask<Value>(question: Question<Value>): Promise<Value[]> {
    // A signal of its own: clack leaves its listener on the one that it gets, and would close twice.
    const own = new AbortController();
    const signal = question.signal ?? currentSignal();
    const abort = () => own.abort();
    signal.addEventListener("abort", abort);
    // A question may be about text whose last line is not printed yet.
    transcript.endReply();
    try {
      const pointless = signal.aborted || question.choices.length === 0;
      if (pointless) {
        return [];
      }
      bell.ring("question");
      return await surface.ask({ ...question, signal: own.signal });
    } finally {
      bell.reset();
      signal.removeEventListener("abort", abort);
    }
  }
  async function approve(request: ApprovalRequest, signal: AbortSignal): Promise<Approval> {
    transcript.preview(request);
    const [answer] = await ask({
      text: request.question,
      choices: approvals(request),
      lastIsSafe: true,
      startAtNo: request.startAtNo,
      signal,
    });
    if (answer === "always" && request.prefixes !== undefined) {
      return (await ask({ ...howLong(request.prefixes), signal }))[0] ?? "no";
    }
    if (answer !== "no" || signal.aborted) {
      return answer ?? "no";
    }
    const instead = await surface.askLine("Say what to do instead, or just press Enter.", signal);
    if (instead !== "" && !surface.echoes) {
      transcript.echo(instead);
    }
    return instead === "" ? "no" : { instead };
  }
  async function allowPath(request: ApprovalRequest, signal: AbortSignal): Promise<boolean> {
    if (request.preview !== undefined) {
      transcript.preview(request);
    }
    const question = {
      text: request.question,
      choices: YES_OR_NO,
      lastIsSafe: true,
      startAtNo: true,
      signal,
    };
    return (await ask(question))[0] ?? false;
  }
  return {
    present: process.stdin.isTTY === true,
    sparedRoutine: process.stdin.isTTY === true,
    approve: (request, signal) => inTurn(() => approve(request, signal)),
    allowPath: (request, signal) => inTurn(() => allowPath(request, signal)),
    confirm: (text, options) =>
      inTurn(async () => (await ask({ text, choices: YES_OR_NO, lastIsSafe: true, ...options }))[0] ?? false),
    choose: (text, choices, options) => inTurn(async () => (await ask({ text, choices, ...options }))[0]),
    chooseSeveral: (text, choices) => inTurn(() => ask({ text, choices, several: true })),
    lendTerminal: (work) => inTurn(() => surface.lend(work).finally(() => bell.reset())),
  };
}
