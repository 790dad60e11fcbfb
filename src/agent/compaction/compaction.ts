import type { Conversation } from "../../core/conversation.ts";
import { ContextOverflow } from "../../core/failure.ts";
import { Pager } from "../../core/pager.ts";
import type { SlashCommand, Turn } from "../../core/turn.ts";
import type { Feature } from "../feature.ts";
import { type Host, mainTurn } from "../host.ts";
import { keepsReasoningNow } from "../request.ts";
import { contextCommand } from "./context-report.ts";
import { explainMisfit } from "./misfit.ts";
import { type Collaborators, Pass } from "./pass.ts";
import { measure } from "./size.ts";
import { UnusableSummary } from "./summarise.ts";

/** A prompt that surely takes more is not sent, since some servers would cut it without a word. */
const FULL = 0.97;
/** After this many failed passes in a row, turns go on without a summary for as long as they fit. */
const MOST_FAILED_PASSES = 2;
const GOING_ON = "plank goes on without one, and asks again when the window is full.";

const failedPasses = new WeakMap<Conversation, number>();

/** Makes room before a prompt outgrows the window, and once more if the engine says that it has. */
export function compactionFeature(host: Host, others: Collaborators): Feature {
  return {
    stage: "compaction",
    commands: [compactCommand(host, others), contextCommand(host, others.splitProject)],
    // Not `beforeStep`: other features append there, and what they add has to fit too.
    async aroundGenerate(generation, next, turn) {
      const { conversation } = turn;
      const send = () =>
        next({ ...generation, request: { ...generation.request, messages: conversation.messages() } });
      const misfit = (cause?: Error) => {
        const projectParts = others.splitProject(conversation.prefix().project);
        return explainMisfit(conversation, projectParts, turn.contextWindow, cause);
      };
      let summarised = false;
      try {
        summarised = (await makeRoom(host, others, turn, false)) === "summarised";
        if (measure(conversation, keepsReasoningNow(host)).atLeast > turn.contextWindow * FULL) {
          throw misfit();
        }
        return await send().catch(async (error: unknown) => {
          const mayRetry = error instanceof ContextOverflow && !summarised;
          if (mayRetry && (await makeRoom(host, others, turn, true))) {
            return send();
          }
          throw error;
        });
      } catch (error) {
        throw error instanceof ContextOverflow ? misfit(error) : error;
      }
    },
  };
}

/** Cheapest first. After an overflow the engine's word counts for more than our own measure. */
async function makeRoom(
  host: Host,
  others: Collaborators,
  turn: Turn,
  overflowed: boolean,
): Promise<"cleared" | "summarised" | undefined> {
  // A reply or an overflow can teach the engine a smaller window.
  await host.engines.refresh(turn.signal);
  const pass = new Pass(host, others, turn);
  if (!pass.isDue) {
    failedPasses.delete(turn.conversation);
  }
  if (!(overflowed || pass.isDue) || !pass.isPossible || turn.signal.aborted) {
    return undefined;
  }
  if (pass.isDue && pass.clearResults()) {
    return "cleared";
  }
  if (!pass.isWorthwhile && (pass.isDue || !overflowed)) {
    return undefined;
  }
  return (await trySummary(pass, turn, overflowed)) ? "summarised" : undefined;
}

/** A failure ends the turn, so that the user can steer. A model that keeps failing must not lock them out. */
async function trySummary(pass: Pass, turn: Turn, overflowed: boolean): Promise<boolean> {
  const { conversation, contextWindow, emit } = turn;
  const fits = !overflowed && pass.used < contextWindow * FULL;
  const failed = failedPasses.get(conversation) ?? 0;
  if (fits && failed >= MOST_FAILED_PASSES) {
    return false;
  }
  try {
    emit({ type: "notice", text: await pass.summarise() });
    failedPasses.delete(conversation);
    return true;
  } catch (error) {
    if (!(error instanceof UnusableSummary)) {
      throw error;
    }
    failedPasses.set(conversation, failed + 1);
    if (!fits || failed + 1 < MOST_FAILED_PASSES) {
      throw error;
    }
    emit({ type: "notice", level: "warning", text: `The model gave no usable summary again. ${GOING_ON}` });
    return false;
  }
}

function compactCommand(host: Host, others: Collaborators): SlashCommand {
  return {
    name: "compact",
    usage: "[INSTRUCTION]",
    summary: "Replace the older conversation with a summary",
    async run(instruction, signal) {
      const turn = mainTurn(host, new Pager(), signal);
      if (!turn.conversation.messages().some(({ type }) => type === "assistant")) {
        return "There is nothing to compact yet.";
      }
      await host.engines.refresh(signal);
      return new Pass(host, others, turn).summarise(instruction.trim());
    },
  };
}
