import type { Conversation } from "../../core/conversation.ts";
import { ContextOverflow } from "../../core/failure.ts";
import type { SlashCommand, Turn } from "../../core/turn.ts";
import type { Feature } from "../feature.ts";
import { type NamedText, explainMisfit } from "./misfit.ts";
import { Pass, type PassParts } from "./pass.ts";
import { measure } from "./size.ts";
import { UnusableSummary } from "./summarise.ts";

/** A prompt that surely takes more is not sent, since some servers would cut it without a word. */
const FULL = 0.97;
/** After this many failed passes in a row, turns go on without a summary for as long as they fit. */
const MOST_FAILED_PASSES = 2;
const GOING_ON = "plank goes on without one, and asks again when the window is full.";

const failedPasses = new WeakMap<Conversation, number>();

export interface CompactionParts extends PassParts {
  /** Brings `Turn.contextWindow` up to date: a reply or an overflow can teach the engine a smaller one. */
  learnWindow(signal: AbortSignal): Promise<unknown>;
  mainTurn(signal: AbortSignal): Turn;
  splitProject(project: string): NamedText[];
}

/** Makes room before a prompt outgrows the window, and once more if the engine says that it has. */
export function compactionFeature(parts: CompactionParts): Feature {
  return {
    stage: "compaction",
    commands: [compactCommand(parts)],
    // Not `beforeStep`: other features append there, and what they add has to fit too.
    async aroundGenerate(generation, next, turn) {
      const { conversation } = turn;
      const send = () =>
        next({ ...generation, request: { ...generation.request, messages: conversation.messages() } });
      const misfit = (cause?: Error) => {
        const projectParts = parts.splitProject(conversation.prefix().project);
        return explainMisfit(conversation, projectParts, turn.contextWindow, cause);
      };
      let summarised = false;
      try {
        summarised = (await makeRoom(parts, turn, false)) === "summarised";
        if (measure(conversation, parts.keepsReasoning()).atLeast > turn.contextWindow * FULL) {
          throw misfit();
        }
        return await send().catch(async (error: unknown) => {
          const mayRetry = error instanceof ContextOverflow && !summarised;
          if (mayRetry && (await makeRoom(parts, turn, true))) {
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
  parts: CompactionParts,
  turn: Turn,
  overflowed: boolean,
): Promise<"cleared" | "summarised" | undefined> {
  await parts.learnWindow(turn.signal);
  const pass = new Pass(parts, turn);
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

function compactCommand(parts: CompactionParts): SlashCommand {
  return {
    name: "compact",
    usage: "[INSTRUCTION]",
    summary: "Replace the older conversation with a summary",
    async run(instruction, signal) {
      const turn = parts.mainTurn(signal);
      if (!turn.conversation.messages().some(({ type }) => type === "assistant")) {
        return "There is nothing to compact yet.";
      }
      await parts.learnWindow(signal);
      return new Pass(parts, turn).summarise(instruction.trim());
    },
  };
}
