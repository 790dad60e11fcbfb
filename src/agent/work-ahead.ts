// What a local model can do before it is asked. None of it changes the conversation, so all of it may go unused.
import type { Conversation, Message } from "../core/conversation.ts";
import { MAIN_LANE } from "../core/engine.ts";
import { Failure } from "../core/failure.ts";
import { Pager } from "../core/page.ts";
import type { Turn } from "../core/turn.ts";
import { scratchCopy } from "../session/memory.ts";
import { type Collaborators, Pass } from "./compaction/compaction.ts";
import { extended, isPrepared, prepared } from "./compaction/prepared.ts";
import { measure } from "./compaction/size.ts";
import { UnusableSummary } from "./compaction/summarise.ts";
import type { Feature } from "./feature.ts";
import { type Host, mainTurn } from "./host.ts";
import { isGuided, keepsReasoningNow, worksAhead } from "./request.ts";

/** On the main lane, it would take the place of the conversation that is still in use. */
const COMPACTED_LANE = "compacted";

/** Near the threshold, writes the summary and reads the compacted conversation, for the turn that will need them. */
export function compactAhead(host: Host, others: Collaborators): Feature {
  let isWorking = false;
  return {
    async idle(signal) {
      const turn = worksAhead(host) ? quietTurn(host, signal) : undefined;
      const pass = turn && new Pass(host, others, turn);
      if (turn === undefined || !pass?.isNear || !pass.isPossible) {
        return undefined;
      }
      isWorking = true;
      try {
        return (await prepare(host, pass, turn)) ? undefined : "stop";
      } catch (error) {
        if (!(error instanceof Failure)) {
          throw error;
        }
        // The engine has failed or was stopped. Later work would load it again, which is left to the next turn.
        return "stop";
      } finally {
        isWorking = false;
      }
    },
    status: () => (isWorking ? "preparing to compact" : undefined),
  };
}

/** False if the model is no longer loaded. */
async function prepare(host: Host, pass: Pass, { conversation, signal }: Turn): Promise<boolean> {
  const basis = [...conversation.messages()];
  const isNew = !isPrepared(conversation, basis);
  if (isNew) {
    prepared.set(conversation, { basis, rebuild: await pass.prepare().catch(unlessUnusable) });
  }
  const warm = async (lane: string, messages: readonly Message[]) =>
    (await host.engines.engine.warm?.({ ...host.request(conversation, lane), messages }, signal)) ?? false;
  const compacted = extended(conversation, basis)?.messages;
  if (compacted !== undefined && pass.isDue) {
    return warm(COMPACTED_LANE, compacted);
  }
  // The two seldom fit the window together, so each displaces the other to the disk. That is worth doing once.
  if (compacted !== undefined && isNew && host.settings["cache.maxGb"] > 0) {
    return (await warm(COMPACTED_LANE, compacted)) && warm(MAIN_LANE, basis);
  }
  return true;
}

/** The pass at the threshold asks again, and has a user to tell. */
function unlessUnusable(error: unknown): undefined {
  if (!(error instanceof UnusableSummary)) {
    throw error;
  }
}

/** Has the model read as much of the next prompt as a draft makes known. */
export type DraftReader = (draft: string, signal: AbortSignal) => Promise<void>;

/** Gives a reader for one idle spell, which `idle` ends. */
export function draftReader(host: Host): (idle: AbortSignal) => DraftReader {
  return (idle) => {
    let opening: Promise<Conversation> | undefined;
    return async (draft, signal) => {
      // Guidance puts notes before a prompt that depend on all of it.
      if (!worksAhead(host) || isGuided(host)) {
        return;
      }
      const opened = await (opening ??= withOpeningNotes(host, idle));
      const messages = beforeDraft(host, opened, draft);
      if (messages !== undefined) {
        await host.engines.engine.warm?.({ ...host.request(opened, MAIN_LANE), messages, draft }, signal);
      }
    };
  };
}

async function withOpeningNotes(host: Host, signal: AbortSignal): Promise<Conversation> {
  const turn = { ...quietTurn(host, signal), conversation: scratchCopy(host.conversation()) };
  for (const feature of host.agent.features) {
    await feature.openingNotes?.(turn);
  }
  return turn.conversation;
}

/** Undefined if the draft would cause a compaction that has not been prepared. */
function beforeDraft(host: Host, opened: Conversation, draft: string): readonly Message[] | undefined {
  const sent = scratchCopy(opened);
  sent.append({ type: "user", text: draft });
  const threshold =
    ((host.engines.info?.contextWindow ?? 0) * host.settings["context.compactAtPercent"]) / 100;
  const isDue = measure(sent, keepsReasoningNow(host)).used >= threshold;
  return isDue ? extended(host.conversation(), opened.messages())?.messages : opened.messages();
}

function quietTurn(host: Host, signal: AbortSignal): Turn {
  return { ...mainTurn(host, new Pager(), signal), emit() {} };
}
