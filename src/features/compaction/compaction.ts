import { ContextOverflow } from "../../core/failure.ts";
import type { Feature, SlashCommand, Turn } from "../../core/feature.ts";
import { type NamedText, explainMisfit } from "./misfit.ts";
import { Pass, type PassParts } from "./pass.ts";
import { measure } from "./size.ts";

/** A prompt that surely takes more is not sent, since some servers would cut it without a word. */
const FULL = 0.97;

export interface CompactionParts extends PassParts {
  /** Brings `Turn.contextWindow` up to date: a reply or an overflow can teach the engine a smaller one. */
  learnWindow(signal: AbortSignal): Promise<unknown>;
  mainTurn(signal: AbortSignal): Turn;
  splitProject(project: string): NamedText[];
}

/** Makes room before a prompt outgrows the window, and once more if the engine says that it has. */
export function compactionFeature(parts: CompactionParts): Feature {
  return {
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
        if (measure(conversation).atLeast > turn.contextWindow * FULL) {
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
  if (!(overflowed || pass.isDue) || !pass.isPossible || turn.signal.aborted) {
    return undefined;
  }
  if (pass.isDue && pass.clearResults()) {
    return "cleared";
  }
  if (!pass.isWorthwhile && (pass.isDue || !overflowed)) {
    return undefined;
  }
  turn.emit({ type: "notice", text: await pass.summarise() });
  return "summarised";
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
