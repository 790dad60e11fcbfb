import { mkdirSync } from "node:fs";
import { readEvents, workspace } from "../../support/plank.ts";

/** What one prompt cost and gave. */
export interface Outcome {
  answer: string;
  /** `done`, `max_steps`, `length`, `loop`, `time` or `error`. */
  stop: string;
  steps: number;
  prefilled: number;
  generated: number;
  transcript: string[];
}

/** It keeps one home and one project path for all its runs, so its prompt cache is as warm as a user's. */
export interface Agent extends AsyncDisposable {
  space: ReturnType<typeof workspace>;
  /** Answers one prompt in a new process. */
  ask(prompt: string, options: { seed: number; resume: boolean }): Promise<Outcome>;
  /** Runs after the warm-up and each attempt, off the clock, so that neither reaches into the next attempt. */
  settle(): Promise<void>;
}

/** A weak model miscopies a random name, which a real project's path seldom has. */
export function plainWorkspace() {
  for (let number = 1; ; number++) {
    const folder = `/tmp/demo${number}`;
    if (mkdirSync(folder, { recursive: true, mode: 0o700 }) !== undefined) {
      return workspace({}, folder);
    }
  }
}

/** Feeds a process's JSON events to `take`, which may end it by returning why. */
export async function follow(child, seconds: number, take): Promise<Outcome> {
  const outcome = { answer: "", stop: "error", steps: 0, prefilled: 0, generated: 0, transcript: [] };
  let cutShort;
  const cut = (reason) => {
    cutShort ??= reason;
    child.kill("SIGTERM");
  };
  const timer = setTimeout(cut, seconds * 1000, "time");
  const errors = child.stderr.text();
  for await (const event of readEvents(child.stdout)) {
    const reason = cutShort ?? take(event, outcome);
    if (reason !== undefined) {
      cut(reason);
    }
  }
  await child.exited;
  clearTimeout(timer);
  if (cutShort === undefined && outcome.steps === 0) {
    throw new Error(`The agent did not reach the model: ${await errors}${outcome.transcript.join("\n")}`);
  }
  return { ...outcome, stop: cutShort ?? outcome.stop };
}
