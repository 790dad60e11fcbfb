import type { JsonObject } from "./json.ts";
import type { Display } from "./tool.ts";

export interface Choice<Value> {
  value: Value;
  label: string;
  hint?: string;
}

export interface ApprovalRequest {
  callId: string;
  tool: string;
  args: JsonObject;
  /** Why the policy asks, as a short question. */
  question: string;
  preview?: Display;
  /** `always` goes into the user's settings, and so outlasts the run. */
  alwaysIsSaved?: boolean;
  /** A bare Enter declines. */
  startAtNo?: boolean;
  /** What `always` covers, in a few words. */
  covers?: string;
  /** Patterns for the like of this command, such as `npm test *`. A UI that shows them may answer `prefixes` or `saved`. */
  prefixes?: string[];
}

/**
 * `always` also approves calls like this one for the rest of the run, or for good if the request says so.
 * `prefixes` approves the request's patterns for the run, and `saved` for good in this project.
 * `instead` is a no, with what the model should do.
 */
export type Approval = "once" | "always" | "prefixes" | "saved" | "no" | { instead: string };

/** Whoever can answer a question. Cancelling one is the same as declining it. */
export interface Person {
  /** False when headless: every question is then declined at once. */
  readonly present: boolean;
  /**
   * `ask` mode spares this person the commands that only look or fit an approved prefix.
   * An editor is sent them all, since it applies its user's own rules to each request.
   */
  readonly sparedRoutine?: boolean;
  approve(request: ApprovalRequest, signal: AbortSignal): Promise<Approval>;
  /** Asks whether to open a path that the sandbox refused, and run the call again. Left out by a UI that does not offer it. */
  allowPath?(request: ApprovalRequest, signal: AbortSignal): Promise<boolean>;
  /** With `startAtNo`, a bare Enter declines. */
  confirm(question: string, options?: { startAtNo: boolean }): Promise<boolean>;
  /** With `lastIsSafe`, the last choice changes nothing, and is where a careless Enter lands. */
  choose<Value>(
    question: string,
    choices: Choice<Value>[],
    options?: { lastIsSafe: boolean },
  ): Promise<Value | undefined>;
  /** Any number of the choices. Left out by a UI that can only offer one. */
  chooseSeveral?<Value>(question: string, choices: Choice<Value>[]): Promise<Value[]>;
  /** Hands the terminal to `work`, which may run an editor or draw its own prompts. */
  lendTerminal<Result>(work: () => Promise<Result>): Promise<Result>;
}

export const nobody: Person = {
  present: false,
  approve: async () => "no",
  confirm: async () => false,
  choose: async () => undefined,
  lendTerminal: (work) => work(),
};
