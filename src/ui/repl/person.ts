import type { Approval, ApprovalRequest, Choice, Person } from "../../core/person.ts";
import { oneAtATime } from "../../core/waiting.ts";
import type { Question, Surface } from "./surface.ts";
import type { Transcript } from "./view/transcript.ts";

function approvals({ alwaysIsSaved }: ApprovalRequest): Choice<Approval>[] {
  const hint = alwaysIsSaved ? "saved in your settings" : "for calls like this, until plank exits";
  return [
    { value: "once", label: "Yes" },
    { value: "always", label: "Always", hint },
    { value: "no", label: "No" },
  ];
}

const YES_OR_NO: Choice<boolean>[] = [
  { value: true, label: "Yes" },
  { value: false, label: "No" },
];

/** The user at the terminal. `currentSignal` gives the signal of whatever is running. */
export function personAt(surface: Surface, transcript: Transcript, currentSignal: () => AbortSignal): Person {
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
      return pointless ? [] : await surface.ask({ ...question, signal: own.signal });
    } finally {
      signal.removeEventListener("abort", abort);
    }
  }
  return {
    present: process.stdin.isTTY === true,
    approve: (request, signal) =>
      inTurn(async () => {
        transcript.preview(request);
        const choices = approvals(request);
        return (await ask({ text: request.question, choices, lastIsSafe: true, signal }))[0] ?? "no";
      }),
    confirm: (text, options) =>
      inTurn(async () => (await ask({ text, choices: YES_OR_NO, lastIsSafe: true, ...options }))[0] ?? false),
    choose: (text, choices, options) => inTurn(async () => (await ask({ text, choices, ...options }))[0]),
    chooseSeveral: (text, choices) => inTurn(() => ask({ text, choices, several: true })),
    lendTerminal: (work) => inTurn(() => surface.lend(work)),
  };
}
