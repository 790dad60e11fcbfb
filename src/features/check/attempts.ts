// Gives up an attempt that is stuck, and returns files and conversation to the turn's start for the next.
import type { Host } from "../../agent/host.ts";
import type { Outcome } from "../../agent/loop.ts";
import { inOrder } from "../../agent/pipeline.ts";
import { isGuided } from "../../agent/request.ts";
import type { GenerationRequest } from "../../core/engine.ts";
import type { StuckReason } from "../../core/events.ts";
import { listSome, plural, tailWithin } from "../../core/text.ts";
import { shownPath } from "../../platform/files/change.ts";
import type { Session } from "../../session/session.ts";
import { someLines } from "../undo/report.ts";
import type { CheckedTurn, Collaborators } from "./checked-turn.ts";
import { describeResult, sentences } from "./run.ts";

/** One more than the largest seed. llama.cpp takes that number itself for a random one. */
const SEEDS = 4_294_967_295;
const TAIL_TOKENS = 150;
const MOST_NAMES = 5;
/** A very small model takes a test's output for the text to edit. It is told this only once it has tried an edit. */
const GUIDED_NOTE = "Make the change with edit.";
const WHY_STUCK = {
  check: "did not pass the check",
  loop: "went in circles",
  max_steps: "ran out of steps",
} satisfies Record<StuckReason, string>;

/** Where the first attempt began, with the prompt and all that came with it in place. */
interface Start {
  entry: number;
  messages: number;
  cwd: string;
  lastJob: number;
}

export class Attempts {
  readonly #host: Host;
  readonly #others: Collaborators;
  readonly #session: Session;
  readonly #checked: CheckedTurn;
  readonly #most: number;
  readonly #checkpoints: string[] = [];
  /** What the user typed during the turn, which holds for every attempt. */
  readonly #laterPrompts: string[] = [];
  #start: Start | undefined;
  /** The attempt that the latest request was of. */
  #steered = 0;

  constructor(host: Host, others: Collaborators, session: Session, checked: CheckedTurn) {
    this.#host = host;
    this.#others = others;
    this.#session = session;
    this.#checked = checked;
    this.#most = host.settings["check.attempts"];
  }

  /** Notes the start at the first request, and gives later attempts another seed. An unset seed is random already. */
  steer(request: GenerationRequest): GenerationRequest {
    const { attempt, turn } = this.#checked;
    if (this.#most === 1) {
      return request;
    }
    if (this.#start === undefined) {
      const [tip] = this.#session.branch();
      const lastJob = Math.max(0, ...this.#others.jobs.all().map(({ id }) => id));
      this.#start = { entry: tip?.id ?? 0, messages: request.messages.length, cwd: turn.cwd, lastJob };
    }
    const { seed } = request.sampling;
    const sampling = { ...request.sampling, seed: seed === undefined ? seed : (seed + attempt - 1) % SEEDS };
    const opensAttempt = this.#steered !== attempt;
    this.#steered = attempt;
    return { ...request, sampling, retriedFrom: opensAttempt ? this.#start.messages : undefined };
  }

  notePrompt(text: string): void {
    if (this.#start !== undefined) {
      this.#laterPrompts.push(text);
    }
  }

  /** Sets the stage for another attempt, if this one is stuck and another may follow. Returns whether it did. */
  async restartAfter(outcome: Outcome): Promise<boolean> {
    const reason = this.#whyStuck(outcome);
    const start = this.#start;
    if (reason === undefined || start === undefined || this.#checked.attempt >= this.#most) {
      return false;
    }
    const obstacle = await this.#obstacle(start);
    if (obstacle !== undefined) {
      this.#host.warn(`No further attempt is made, because ${obstacle}. The files stay as they are.`);
      return false;
    }
    const note = this.#noteFor(reason);
    await this.#discard(reason, start);
    const { conversation } = this.#checked.turn;
    this.#laterPrompts.forEach((text) => conversation.append({ type: "user", text }));
    conversation.append({ type: "note", text: note });
    this.#checked.beginNextAttempt();
    return true;
  }

  /** Says which attempt the files hold, and where the others are. */
  conclude(outcome: Outcome | undefined): void {
    const { attempt, result, turn } = this.#checked;
    if (this.#checkpoints.length > 0) {
      const isLost = result ? result.outcome !== "passed" : outcome && this.#whyStuck(outcome) !== undefined;
      const text = sentences(
        isLost && `None of ${plural(attempt, "attempt")} ${result ? "passed" : "finished"}.`,
        `The files are as attempt ${attempt} left them, and /undo returns to before the turn.`,
        `To get a discarded one back, use /rollback with ${this.#checkpoints.join(" or ")}.`,
      );
      turn.emit({ type: "notice", text });
    }
  }

  #whyStuck({ reason, answer }: Outcome): StuckReason | undefined {
    const checked = this.#checked;
    if (checked.turn.signal.aborted || (checked.result !== undefined && !checked.isMendable)) {
      return undefined;
    }
    if (reason === "loop" || reason === "max_steps") {
      return reason;
    }
    // A turn that ends with no answer waits for the user's.
    return reason === "done" && answer !== undefined && checked.isMendable ? "check" : undefined;
  }

  async #obstacle({ cwd }: Start): Promise<string | undefined> {
    const { undo } = this.#others;
    if (this.#checked.turn.cwd !== cwd) {
      return "the working folder has moved";
    }
    await undo.settle();
    const isContested = () => undo.isContested() && "something else has changed a file that this attempt did";
    return undo.headMove() ?? (isContested() || undefined);
  }

  async #discard(reason: StuckReason, { entry, lastJob }: Start): Promise<void> {
    const { undo, jobs } = this.#others;
    const { attempt, turn } = this.#checked;
    const { features } = this.#host.agent;
    // Nothing may write while the files are restored.
    for (const feature of features) {
      await feature.beforeRestart?.(turn);
    }
    await jobs.discard(({ id, request }) => id > lastJob && !request.typed);
    await undo.settle();
    const checkpoint = this.#keep();
    const { obstacles } = await undo.discardTurn();
    const abandoned = this.#session.returnTo(entry);
    for (const feature of inOrder(features, "afterRollback")) {
      await feature.afterRollback?.(abandoned, false);
    }
    turn.emit({ type: "attempt_discarded", attempt, reason, checkpoint });
    this.#host.warn(
      `Attempt ${attempt} of ${this.#most} ${WHY_STUCK[reason]}. It is kept as checkpoint ${checkpoint}, and the next starts afresh.`,
    );
    someLines(obstacles).forEach((obstacle) => this.#host.warn(`Not restored: ${obstacle}`));
  }

  /** A checkpoint holds both the conversation and the way to the files. The number counts through the session. */
  #keep(): string {
    const taken = new Set(this.#session.checkpoints());
    let number = 1;
    while (taken.has(`attempt-${number}`)) {
      number += 1;
    }
    const name = `attempt-${number}`;
    this.#session.checkpoint(name);
    this.#checkpoints.push(name);
    return name;
  }

  #noteFor(reason: StuckReason): string {
    const { result, turn, hasTriedEdit } = this.#checked;
    if (result !== undefined && hasTriedEdit && isGuided(this.#host)) {
      return GUIDED_NOTE;
    }
    const names = this.#others.undo.changedInTurn().map((path) => shownPath(turn.cwd, path));
    const opening = sentences(
      `An earlier attempt at this ${WHY_STUCK[reason]}, and was discarded.`,
      names.length > 0 && `Its changes to ${listSome(names, MOST_NAMES)} are undone.`,
      result && describeResult(result),
    );
    const tail = tailWithin(result?.tail.trim() ?? "", TAIL_TOKENS);
    return [opening, tail, "Start the request again, and try another way."].filter(Boolean).join("\n");
  }
}
