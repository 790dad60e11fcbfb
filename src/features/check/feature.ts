import type { Feature } from "../../agent/feature.ts";
import { type Host, mainTurn } from "../../agent/host.ts";
import { type Outcome, runSteps, runTurn } from "../../agent/loop.ts";
import { resolveCall } from "../../agent/resolve.ts";
import type { ToolCall } from "../../core/conversation.ts";
import { Failure, orUndefined } from "../../core/failure.ts";
import { Pager } from "../../core/page.ts";
import { effectsOf, traitsOf } from "../../core/tool.ts";
import type { ResolvedCall, SlashCommand, Turn } from "../../core/turn.ts";
import type { SessionKeeper } from "../../session/keeper.ts";
import { BASH } from "../shell/bash.ts";
import type { JobTable } from "../shell/job.ts";
import { Attempts } from "./attempts.ts";
import { CheckedTurn, type Collaborators } from "./checked-turn.ts";
import { CheckChoice } from "./choice.ts";
import { LastTestRun } from "./last-test-run.ts";
import { describeResult, runCheck } from "./run.ts";

export interface Check extends Feature {
  /** Runs a turn of the main agent, in as many attempts as it takes and may have. */
  runTurn(turn: Turn, open?: () => unknown): Promise<Outcome>;
}

/** The main agent's turn that is under way. */
interface Current {
  checked: CheckedTurn;
  attempts: Attempts;
  tests: LastTestRun;
}

/** Holds a turn that changed files to the user's check, and tries afresh when it is stuck. */
export function checkFeature(
  host: Host,
  others: Collaborators,
  sessions: SessionKeeper,
  isPlanning: () => boolean,
): Check {
  const choice = new CheckChoice(host);
  let current: Current | undefined;
  const ofTurn = (turn: Turn) => (current?.checked.turn === turn ? current : undefined);
  const mayChange = () => !isPlanning() && host.settings["safety.approve"] !== "preview";

  async function attemptAll(state: Current, open?: () => unknown): Promise<Outcome> {
    const { checked, attempts } = state;
    let outcome = await runTurn(host.agent, checked.turn, open);
    await checked.bringUpToDate();
    while (mayChange() && (await attempts.restartAfter(outcome))) {
      state.tests = new LastTestRun(checked.turn.conversation);
      outcome = await runSteps(host.agent, checked.turn);
      await checked.bringUpToDate();
    }
    return checked.turn.signal.aborted ? { ...outcome, reason: "interrupted" } : outcome;
  }

  function conclude({ checked, attempts, tests }: Current, outcome?: Outcome): Outcome["check"] {
    current = undefined;
    const check = checked.conclude();
    const warning = check === undefined ? tests.warning() : undefined;
    if (warning !== undefined) {
      host.warn(warning);
    }
    attempts.conclude(outcome);
    return check;
  }

  return {
    stage: "check",
    commands: [checkCommand(host, others.jobs, choice)],
    async runTurn(turn, open) {
      const checked = new CheckedTurn(host, others, turn);
      const attempts = new Attempts(host, others, sessions.current(), checked);
      const state = (current = { checked, attempts, tests: new LastTestRun(turn.conversation) });
      const outcome = await attemptAll(state, open).catch((error: unknown) => {
        conclude(state);
        throw error;
      });
      return { ...outcome, check: conclude(state, outcome) };
    },
    beforePrompt: async (text, turn) => ofTurn(turn)?.attempts.notePrompt(text),
    aroundGenerate(generation, next, turn) {
      // An attempt begins once a plan is approved, so that the next one keeps the plan.
      const request = mayChange() ? ofTurn(turn)?.attempts.steer(generation.request) : undefined;
      return next(request ? { ...generation, request } : generation);
    },
    async aroundCall(call, next, turn) {
      // A subagent's edit counts too.
      const isEdit = mayChange() && edits(call);
      if (isEdit) {
        await current?.checked.beforeEdit();
      }
      const state = ofTurn(turn);
      const command = call.tool.spec.name === BASH ? call.args.command : undefined;
      const output = await (state?.checked.aroundCommand(command, () => next(call)) ?? next(call));
      state?.tests.observe(command, output);
      if (isEdit && output.error?.code === "failed") {
        state?.checked.afterMissedEdit();
      }
      return output;
    },
    async afterStep(reply, turn) {
      const checked = ofTurn(turn)?.checked;
      // An edit that was cut off, or whose arguments do not fit, never reaches `aroundCall`.
      if (mayChange() && reply.calls.some((call) => isMalformedEdit(host, call))) {
        await checked?.beforeEdit();
        checked?.afterMissedEdit();
      }
      if (reply.calls.length > 0) {
        return checked?.judgeCalls();
      }
      if (checked?.isDue) {
        await choice.offer(turn.cwd, turn.signal);
      }
      return checked?.judgeAnswer();
    },
  };
}

function edits({ tool, args }: ResolvedCall): boolean {
  return effectsOf(tool, args).some(({ kind }) => kind === "write" || kind === "delete");
}

function isMalformedEdit({ tools }: Host, call: ToolCall): boolean {
  const isEdit = traitsOf(call.name).kind === "edit";
  return isEdit && orUndefined(() => resolveCall(call, [...tools])) === undefined;
}

function checkCommand(host: Host, jobs: JobTable, choice: CheckChoice): SlashCommand {
  return {
    name: "check",
    usage: "[CMD|off]",
    summary: "Run the check, or set the command that must pass",
    async run(argument, signal) {
      const typed = argument.trim();
      if (typed !== "") {
        choice.set(typed === "off" ? undefined : typed);
        return typed === "off"
          ? "There is no check now."
          : `A turn that changes files must now pass: ${typed}`;
      }
      const command = host.settings["check.command"];
      if (command === undefined) {
        return "There is no check. Set one with /check CMD.";
      }
      const result = await runCheck(host, jobs, command, mainTurn(host, new Pager(), signal));
      if (result === undefined || result.outcome === "passed") {
        return result && describeResult(result);
      }
      host.conversation().append({ type: "note", text: `${describeResult(result)}\n${result.report}` });
      throw new Failure(describeResult(result));
    },
  };
}
