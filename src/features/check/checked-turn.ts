// The check within one turn: before its first edit, at each answer, and in the last word to the user.
import type { Verdict } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import { isGuided } from "../../agent/request.ts";
import { listSome } from "../../core/text.ts";
import type { ToolOutput } from "../../core/tool.ts";
import type { Turn } from "../../core/turn.ts";
import { shownPath } from "../../platform/files/change.ts";
import type { JobTable } from "../shell/job.ts";
import type { Undo } from "../undo/feature.ts";
import { latestStep } from "../undo/history.ts";
import { type CheckResult, describeBaseline, describeResult, isMendable, resultOf } from "./run.ts";
import { runCheck, sentences } from "./run.ts";
import { definesCheck, isTestFile } from "./test-signs.ts";

const MOST_NAMES = 5;
const ADVICE = "Fix the cause. Do not weaken the tests or the check.";
const ADVICE_IF_OLD = "If the failure has nothing to do with the user's request, say so and leave it.";

export interface Collaborators {
  undo: Undo;
  jobs: JobTable;
}

export class CheckedTurn {
  attempt = 1;
  /** The latest of this attempt. */
  result: CheckResult | undefined;
  readonly turn: Turn;
  readonly #host: Host;
  readonly #others: Collaborators;
  /** What only the check has changed, such as a coverage report. */
  readonly #leftByCheck = new Set<string>();
  #baseline: CheckResult | undefined;
  #takingBaseline: Promise<void> | undefined;
  /** Once any attempt has changed a file, or tried to in vain, the model cannot get round the check by changing none. */
  #isRequired = false;
  #misses = 0;
  #hasCalledSinceRound = true;
  #round = 0;
  /** Where the history of changes stood after the latest run, or else at the attempt's start. */
  #checkedStep: string | null;

  constructor(host: Host, others: Collaborators, turn: Turn) {
    this.#host = host;
    this.#others = others;
    this.turn = turn;
    this.#checkedStep = latestStep(turn.conversation);
  }

  get #command(): string | undefined {
    return this.#host.settings["check.command"];
  }

  get #isStale(): boolean {
    return latestStep(this.turn.conversation) !== this.#checkedStep;
  }

  get #failedAlready(): boolean {
    return this.result?.outcome === "failed" && this.#baseline?.outcome === "failed";
  }

  /** A very small model hardly ever mends a failure that it has read, so attempts replace any rounds that were not asked for. */
  get #startsAfresh(): boolean {
    const { settings, origins } = this.#host;
    return isGuided(this.#host) && settings["check.attempts"] > 1 && origins["check.rounds"] === undefined;
  }

  get isMendable(): boolean {
    return this.result !== undefined && isMendable(this.result, this.#baseline);
  }

  get hasTriedEdit(): boolean {
    return this.#takingBaseline !== undefined;
  }

  /** Whether the turn's work has to pass the check, if there is one. */
  get isDue(): boolean {
    return this.#isRequired || (this.#isStale && this.#others.undo.changedInTurn().length > 0);
  }

  /** Learns how the check stands before the first edit, so that an old failure is not put down to the turn. */
  beforeEdit(): Promise<void> {
    this.#takingBaseline ??= (async () => {
      if (this.#command !== undefined && this.#baseline === undefined && !this.isDue) {
        const result = await this.#run(this.#command);
        this.#setBaseline(result);
        if (result !== undefined) {
          this.turn.emit({ type: "notice", text: `Before any change, the check ${result.verdict}.` });
        }
      }
    })();
    return this.#takingBaseline;
  }

  /** An edit that missed shows that the model took the prompt for work, and it may well report that work as done. */
  afterMissedEdit(): void {
    this.#isRequired ||= this.#command !== undefined;
    this.#misses += 1;
  }

  /** A very small model that has missed twice goes on missing, so its attempt ends if another may follow. One miss may only ask it to confirm. */
  judgeCalls(): Verdict | undefined {
    const isLast = this.attempt >= this.#host.settings["check.attempts"];
    // A check that passes on the unchanged files, or cannot run, would end the turn instead.
    const mayFollow = !isLast && (this.#command === undefined || this.#baseline?.outcome === "failed");
    return mayFollow && this.#startsAfresh && this.#misses > 1 && !this.#isStale
      ? { end: "loop" }
      : undefined;
  }

  /** A model often runs the tests first, which saves plank a run. */
  async aroundCommand(command: unknown, run: () => Promise<ToolOutput>): Promise<ToolOutput> {
    this.#hasCalledSinceRound = true;
    const check = this.#command;
    const isBaseline = check !== undefined && command === check && !this.#baseline && !this.isDue;
    const output = await run();
    if (isBaseline && output.exitStatus !== undefined && output.job?.stopReason === undefined) {
      this.#setBaseline(resultOf(check, output, this.#host.settings["check.timeoutSec"]));
    }
    return output;
  }

  /** Runs the check on an answer, and feeds a failure back while rounds remain. */
  async judgeAnswer(): Promise<Verdict | undefined> {
    // A very small model's calls say little, so for it only a changed file counts.
    const hasWorked = this.#hasCalledSinceRound && !(this.#round > 0 && isGuided(this.#host));
    // It was told that it may leave an old failure, and has chosen to.
    if (!hasWorked && !this.#isStale && this.#failedAlready) {
      return undefined;
    }
    const result = await this.#check();
    const rounds = this.#startsAfresh ? 0 : this.#host.settings["check.rounds"];
    if (this.turn.signal.aborted) {
      return { end: "interrupted" };
    }
    if (result === undefined || !this.isMendable || this.#round >= rounds) {
      return undefined;
    }
    this.#round += 1;
    this.#hasCalledSinceRound = false;
    const text = `${describeResult(result)} Back to the model: round ${this.#round} of ${rounds}.`;
    this.turn.emit({ type: "notice", level: "warning", text });
    return { note: `${this.#noteOn(result)}\n${sentences(ADVICE, this.#failedAlready && ADVICE_IF_OLD)}` };
  }

  /** An attempt may end with no answer, and a Stop hook may change files after one. */
  async bringUpToDate(): Promise<void> {
    if (this.result === undefined || this.#isStale) {
      await this.#check();
    }
  }

  /** Call it once the files and the conversation are back at the start. */
  beginNextAttempt(): void {
    this.attempt += 1;
    this.result = undefined;
    this.#round = 0;
    this.#misses = 0;
    this.#leftByCheck.clear();
    this.#checkedStep = latestStep(this.turn.conversation);
  }

  /** Tells the user how the check stands, whatever the model has said. */
  conclude(): "passed" | "failed" | undefined {
    const { result, turn } = this;
    if (result === undefined || this.#isStale) {
      if (this.#command !== undefined && this.isDue) {
        this.#host.warn(`The check \`${this.#command}\` has not been run on the latest changes.`);
      }
      return undefined;
    }
    const isPassed = result.outcome === "passed";
    const changed = this.#others.undo.changedInTurn().filter((path) => !this.#leftByCheck.has(path));
    if (isPassed) {
      const idle = changed.length === 0 && "No file is left changed.";
      turn.emit({ type: "notice", text: sentences(describeResult(result), idle) });
    } else {
      turn.emit({ type: "notice", level: "error", text: this.#describeFailure(result) });
      // The user's next prompt may well be "fix that".
      turn.conversation.append({ type: "note", text: this.#noteOn(result) });
    }
    this.#warnOfChanges(result.command, changed);
    return isPassed ? "passed" : "failed";
  }

  #warnOfChanges(command: string, changed: string[]): void {
    const { cwd } = this.turn;
    const check = changed.filter((path) => definesCheck(command, path, cwd) && !isTestFile(path, cwd));
    const tests = changed.filter((path) => isTestFile(path, cwd));
    for (const [what, paths] of Object.entries({ "the tests": tests, "what the check runs": check })) {
      if (paths.length > 0) {
        const names = paths.map((path) => shownPath(cwd, path));
        this.#host.warn(`This turn changed ${what}: ${listSome(names, MOST_NAMES)}.`);
      }
    }
  }

  async #check(): Promise<CheckResult | undefined> {
    const command = this.#command;
    if (command === undefined || !this.isDue || this.turn.signal.aborted) {
      return undefined;
    }
    this.#isRequired = true;
    this.result = await this.#run(command);
    this.#announce(this.result, this.attempt);
    return this.result;
  }

  async #run(command: string): Promise<CheckResult | undefined> {
    const { undo, jobs } = this.#others;
    const before = new Set(undo.changedInTurn());
    const result = await runCheck(this.#host, jobs, command, this.turn);
    for (const path of new Set(undo.changedInTurn()).difference(before)) {
      this.#leftByCheck.add(path);
    }
    this.#checkedStep = latestStep(this.turn.conversation);
    return result;
  }

  #setBaseline(result: CheckResult | undefined): void {
    this.#baseline = result;
    this.#announce(result, 0);
  }

  #announce(result: CheckResult | undefined, attempt: number): void {
    if (result !== undefined) {
      this.turn.emit({ type: "check", attempt, round: this.#round, outcome: result.outcome });
    }
  }

  #describeFailure(result: CheckResult): string {
    return sentences(describeResult(result), describeBaseline(result, this.#baseline));
  }

  #noteOn(result: CheckResult): string {
    return `${this.#describeFailure(result)}\n${result.report}`;
  }
}
